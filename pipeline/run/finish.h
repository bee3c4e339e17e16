// The end of a sweep. The first rank merges all states and finishes the stages.
#pragma once

#include "pipeline/run/sweeper.h"

// Merges the ranks' states into results, and gives those to every rank.
MUST_USE Status sweeper_finish(Sweeper *sweeper);
