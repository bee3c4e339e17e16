// A sweep goes in epochs. Between two, no tile is under way on any rank, and checkpoints are saved. A request
// to stop cuts an epoch short, and so does a move to the other device. A single rank ends one only when it
// has such a reason.
#pragma once

#include "pipeline/run/sweeper.h"

// Works through the tiles, saving checkpoints on the way. Or it sets `is_leaving`, and packs the parcel.
MUST_USE Status sweeper_run_epochs(Sweeper *sweeper);

// While an epoch runs, and until this call, a request to stop makes long kernels leave their work undone
// (Device.cancel), with the states still valid. So it must come before anything relies on that work, and once
// the first rank has combined all states. If there is such a request it saves a checkpoint of those states,
// and fails with STATUS_INTERRUPTED.
MUST_USE Status sweeper_stop_if_asked(Sweeper *sweeper);
