// NVTX ranges, which a profiler such as Nsight Systems shows. They cost nothing without one.
#pragma once

#include "base/status.h"

#if HAVE_NVTX
#include <nvtx3/nvToolsExt.h>

static inline Status trace_end(Status status) {
    nvtxRangePop();
    return status;
}

// Gives the status of `call`, which it runs within a range.
#define TRACED(name, call) (nvtxRangePushA(name), trace_end(call))
#else
#define TRACED(name, call) (call)
#endif
