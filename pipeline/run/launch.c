#include "pipeline/run/launch.h"

#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

// 0 if it is not set.
static int number_in(const char *variable) {
    const char *text = getenv(variable);
    return text ? (int)clamp64(strtol(text, NULL, 10), 0, INT_MAX - 1) : 0;
}

// Open MPI's, or MPICH's.
static bool is_under_mpirun(void) {
    return getenv("OMPI_COMM_WORLD_SIZE") || getenv("MPI_LOCALNRANKS");
}

static bool has_terminal(void) {
    int fd = open("/dev/tty", O_RDONLY | O_CLOEXEC);
    return fd >= 0 && close(fd) == 0;
}

// The shell of `srun --pty` is task 0, and its commands inherit all that a task is told. They differ from a
// task's script in being jobs on its terminal, with process groups of their own.
static bool is_command_of_srun_shell(const Launch *launch) {
    int task = number_in("SLURM_TASK_PID");
    return getenv("SLURM_PTY_PORT") && !is_under_mpirun() && launch->own == 0 && getpid() != task &&
           (launch->pmi == PMI_NONE || (getpgrp() != task && has_terminal()));
}

// SLURM_NTASKS is no guide: it is also set for a plain command in a batch script.
Launch launch_from_environment(void) {
    static const char *const counted[][2] = {{"OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK"},
                                             {"PMI_SIZE", "PMI_RANK"},
                                             {"SLURM_STEP_NUM_TASKS", "SLURM_PROCID"}};
    static const char *const uncounted[] = {"PALS_RANKID", "ALPS_APP_PE", "PMIX_RANK", "PMI_RANK"};
    for (int k = 0; k < COUNT_OF(counted); k++) {
        if (!getenv(counted[k][0]))
            continue;
        Launch launch = {.tasks = (int)max64(1, number_in(counted[k][0])), .own = number_in(counted[k][1])};
        launch.pmi = is_under_mpirun() || getenv("PMIX_RANK") || !getenv("SLURM_STEP_NUM_TASKS") ? PMI_SUITS
                     : getenv("PMI_RANK") || getenv("PMI_SHARED_SECRET")                         ? PMI_OLDER
                                                                                                 : PMI_NONE;
        return is_command_of_srun_shell(&launch) ? (Launch){.tasks = 1} : launch;
    }
    for (int k = 0; k < COUNT_OF(uncounted); k++) {
        int own = number_in(uncounted[k]);
        if (getenv(uncounted[k]))
            return (Launch){(int)max64(own + 1, number_in("PALS_LOCAL_SIZE")), own, true, PMI_SUITS};
    }
    return (Launch){.tasks = 1};
}

static int cpus_of(pid_t process) {
    cpu_set_t sets[8]; // one holds 1,024
    return sched_getaffinity(process, sizeof sets, sets) == 0 ? CPU_COUNT_S(sizeof sets, sets) : 0;
}

int launch_unbound_cpus(void) {
    int cpus = is_under_mpirun() ? cpus_of(getppid()) : 0;
    return cpus > cpus_of(0) ? cpus : 0;
}
