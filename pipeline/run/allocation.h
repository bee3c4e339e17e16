// What this process may use: by its affinity and its cgroups, not the size of the node.
#pragma once

#include "base/portable.h"

int allowed_cpus(void);
int64_t allowed_memory_bytes(void);

// How many tasks srun or mpirun started together with this one; 1 without a launcher.
int launched_tasks(void);
