#include "pipeline/cli/signals.h"

#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "pipeline/cli/watchdog.h"
#include "pipeline/run/ranks.h"

JobControl signals_control;

static _Atomic pid_t child, parent; // each is set in the other, after a fork
static atomic_int n_interrupts;

// Slurm signals the task alone or its children too, depending on how it tracks processes. So a SIGINT that
// the parent passes on is not a second one.
static void take_signal(int number, siginfo_t *info, void *unused) {
    (void)unused;
    bool is_passed_on = parent && info->si_pid == parent;
    if (number == SIGINT && !is_passed_on && n_interrupts++ > 0)
        watchdog_end_interrupted();
    if (child)
        kill(child, number);
    else if (number == SIGINT && signals_control.phase == PHASE_PREPARING)
        watchdog_end_interrupted();
    control_ask(&signals_control, number == SIGINT ? STOP_NOW : STOP_AND_SAVE);
}

void signals_catch_stops(void) {
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGUSR1};
    struct sigaction action = {.sa_sigaction = take_signal, .sa_flags = SA_RESTART | SA_SIGINFO}, before;
    for (int k = 0; k < COUNT_OF(numbers); k++)
        if (sigaction(numbers[k], NULL, &before) == 0 && before.sa_handler != SIG_IGN) // as under nohup
            sigaction(numbers[k], &action, NULL);
    // A file-size limit, or a closed pipe for the progress lines, becomes a failed write.
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGPIPE, SIG_IGN);
}

static Status start_here(Launch launch) {
    watchdog_start(&signals_control);
    return ranks_start(launch);
}

static Status wait_for_child(Launch launch, int started_fd) {
    int outcome = 0;
    char started;
    if (control_request(&signals_control)) // it came before there was a child to tell
        kill(child, SIGTERM);
    waitpid(child, &outcome, 0);
    child = 0;
    if (read(started_fd, &started, 1) != 1 && !control_request(&signals_control))
        return ranks_refuse(launch);
    _exit(WIFEXITED(outcome) ? WEXITSTATUS(outcome) : 128 + WTERMSIG(outcome));
}

Status signals_start_ranks(void) {
    Launch launch = launch_from_environment();
    int ends[2];
    bool forks = launch.tasks > 1 && launch.pmi == PMI_OLDER && pipe2(ends, O_CLOEXEC | O_NONBLOCK) == 0;
    pid_t own = getpid(), forked = forks ? fork() : -1;
    if (forked < 0)
        return start_here(launch);
    if (forked > 0) {
        child = forked;
        return wait_for_child(launch, ends[0]);
    }
    parent = own;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    Status status = start_here(launch);
    return write(ends[1], "y", 1) == 1 ? status : ranks_refuse(launch);
}
