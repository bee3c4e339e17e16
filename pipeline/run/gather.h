// Runs STEP_GATHER on the strip at hand.
#pragma once

#include "pipeline/run/worker.h"

// Runs the step numbered *step. If those after it and before `end` take the next columns of the same table,
// the host does them in the same pass, and *step moves on to the last.
MUST_USE Status run_gathers(Worker *worker, int *step, int end);
