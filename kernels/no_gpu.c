// Stands in for kernels/cuda/ in a build without nvcc.
#include "kernels/device.h"

Status gpu_open(int ordinal, bool wraps, Device **device) {
    (void)ordinal, (void)wraps;
    *device = NULL;
    return FAIL(STATUS_RESOURCE, "this ppipe was built without CUDA");
}

const char *gpu_toolkit(void) {
    return NULL;
}

const char *gpu_nvcomp(void) {
    return NULL;
}

bool gpu_load_nvcomp(void) {
    return false;
}
