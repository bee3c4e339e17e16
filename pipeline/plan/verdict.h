// Whether a sweep that is under way would end sooner on the other device. Pure, so that ranks with the same
// outlook come to the same verdict.
#pragma once

#include "base/portable.h"

// Seconds, from now on.
typedef struct {
    double cpu, gpu; // for the tiles that are left. `cpu` is 0 if the CPU has not been timed on this sweep.
    double later;    // that the CPU needs for later sweeps, if they are like this one
    double deferred; // that the CPU needs for work which the stages have put off, and a GPU does far faster
    double moving;   // to take the states across and set the sweep up again
    double starting; // until the GPU is open; 0 once it is
    double closing;  // what having started it adds to the end of the job; 0 once that cannot be helped
    double stayed;   // so far, since the sweep began or last moved
} Outlook;

typedef enum {
    VERDICT_TOO_SOON,  // to tell
    VERDICT_TOO_SHORT, // stay: the other device would be faster, but not by what it takes to get there
    VERDICT_NO_FASTER, // stay
    VERDICT_START_GPU, // and stay until it is open
    VERDICT_MOVE,      // waiting for the GPU if need be
} Verdict;

// `moves` is how often this sweep has moved already.
Verdict verdict_of(const Outlook *outlook, bool on_gpu, int moves);
