// Gives a formula the addresses, extents and strides of one strip, and launches it.
#pragma once

#include "pipeline/run/worker.h"

MUST_USE Status run_formula(Worker *worker, const Step *step);
