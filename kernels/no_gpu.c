// Stands in for kernels/cuda/ in a build without nvcc.
#include "kernels/device.h"

Status gpu_count(int *count) {
    *count = 0;
    return FAIL(STATUS_RESOURCE, "this ppipe was built without CUDA");
}

Status gpu_glance(int *count) {
    return gpu_count(count);
}

Status gpu_open(int ordinal, Device **device) {
    *device = NULL;
    return gpu_count(&ordinal);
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
