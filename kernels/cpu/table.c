#include "kernels/cpu/cpu.h"

#define ADAPTER(name, Args)                                                                                  \
    static void run_##name(const void *args) {                                                               \
        CPU(name)(args);                                                                                     \
    }
EACH_KERNEL(ADAPTER)

#define ENTRY(name, Args) run_##name,
const CpuKernel CPU(kernels)[N_KERNELS] = {EACH_KERNEL(ENTRY)};
