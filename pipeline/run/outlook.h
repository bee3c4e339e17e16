// Measures a sweep that is under way, and says how long the rest would take on each device.
#pragma once

#include "pipeline/plan/verdict.h"
#include "pipeline/run/sweeper.h"

// Every rank calls it, and gets the longest times of any. Keeps the pace in the sweep's Course.
Outlook outlook_of(Sweeper *sweeper);
