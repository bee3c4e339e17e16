// What srun, mpirun or another launcher says of the tasks that it started together with this one.
#pragma once

#include "base/portable.h"

typedef struct {
    int tasks, own;    // 1 and 0 without a launcher
    bool is_uncounted; // the launcher gives no number of tasks, so `tasks` is the least there can be
    // How srun offers to connect them. An older PMI suits only some MPI libraries.
    enum { PMI_NONE, PMI_OLDER, PMI_SUITS } pmi;
} Launch;

Launch launch_from_environment(void);

// The CPUs of the mpirun that started this process, if that has bound it to fewer; otherwise 0.
int launch_unbound_cpus(void);
