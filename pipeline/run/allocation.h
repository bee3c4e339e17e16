// What this process may use: by its affinity and its cgroups, not the size of the node.
#pragma once

#include "base/portable.h"

// One share, where `on_same_cpus` processes have this affinity and `on_node` are in these cgroups.
int allowed_cpus(int on_same_cpus, int on_node);
int64_t allowed_memory_bytes(int on_node);
// Equal for processes that may use the same CPUs.
uint64_t affinity_key(void);

// What srun or mpirun says of the tasks that it started together with this one.
typedef struct {
    int tasks, own; // 1 and 0 without a launcher
    // How srun offers to connect them. An older PMI suits only some MPI libraries.
    enum { PMI_NONE, PMI_OLDER, PMI_SUITS } pmi;
} Launch;

Launch launch_from_environment(void);
