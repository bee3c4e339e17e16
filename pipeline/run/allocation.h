// What this process may use: by its affinity and its cgroups, not the size of the node.
#pragma once

#include "base/portable.h"

// One share, where `on_same_cpus` processes have this affinity and `on_node` are in these cgroups.
int allowed_cpus(int on_same_cpus, int on_node);
int64_t allowed_memory_bytes(int on_node);
// Equal for processes that may use the same CPUs.
uint64_t affinity_key(void);
