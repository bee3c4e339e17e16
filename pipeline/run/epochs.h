// A sweep goes in epochs. Between two, no tile is under way on any rank: there the ranks look for
// signals, and save checkpoints. A single rank ends an epoch only when it has such a reason.
#pragma once

#include "pipeline/run/sweeper.h"

// Works through the tiles, saving checkpoints on the way.
MUST_USE Status sweeper_run_epochs(Sweeper *sweeper);
