#include "pipeline/run/signals.h"

#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#include "base/status.h"

static atomic_bool is_deferred, is_terminated, is_interrupted;

static void note_signal(int number) {
    static const char message[] = "ppipe: interrupted\n";
    if (number != SIGINT) {
        atomic_store(&is_terminated, true);
    } else if (atomic_exchange(&is_interrupted, true) || !atomic_load(&is_deferred)) {
        ssize_t written = write(STDERR_FILENO, message, sizeof message - 1);
        (void)written;
        _exit(STATUS_INTERRUPTED);
    }
}

void signals_install(void) {
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGUSR1};
    struct sigaction action = {.sa_handler = note_signal, .sa_flags = SA_RESTART}, before;
    for (int k = 0; k < COUNT_OF(numbers); k++)
        if (sigaction(numbers[k], NULL, &before) == 0 && before.sa_handler != SIG_IGN) // as under nohup
            sigaction(numbers[k], &action, NULL);
    // A file-size limit, or a closed pipe for the progress lines, becomes a failed write.
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGPIPE, SIG_IGN);
}

void signals_defer_interrupt(void) {
    atomic_store(&is_deferred, true);
}

StopRequest signals_request(void) {
    return atomic_load(&is_interrupted) ? STOP_NOW : atomic_load(&is_terminated) ? STOP_AND_SAVE : STOP_NONE;
}
