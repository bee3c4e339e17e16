#include "pipeline/run/signals.h"

#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#include "base/arena.h"
#include "base/status.h"

static _Atomic(const char *) temporary;

void signals_remove_on_exit(const char *path) {
    atomic_store(&temporary, path);
}

static void remove_temporary(void) {
    const char *path = atomic_load(&temporary);
    if (path)
        unlink(path);
}

// Everything else that a run has on disk is already unlinked, so it need not wait for its workers.
static void interrupt(int number) {
    static const char message[] = "ppipe: interrupted; run it again to start over\n";
    (void)number;
    remove_temporary();
    ssize_t written = write(STDERR_FILENO, message, sizeof message - 1);
    (void)written;
    _exit(STATUS_INTERRUPTED);
}

void signals_install(void) {
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGUSR1};
    struct sigaction action = {.sa_handler = interrupt}, before;
    for (int k = 0; k < COUNT_OF(numbers); k++)
        if (sigaction(numbers[k], NULL, &before) == 0 && before.sa_handler != SIG_IGN) // as under nohup
            sigaction(numbers[k], &action, NULL);
    // A file-size limit, or a closed pipe for the progress lines, becomes a failed write.
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGPIPE, SIG_IGN);
    on_memory_exhausted(remove_temporary);
}
