#include <errno.h>
#include <string.h>

#include "pipeline/cli/commands.h"
#include "pipeline/cli/signals.h"
#include "pipeline/cli/watchdog.h"

int main(int argc, char **argv) {
    if (argc < 2) {
        print_usage(stderr);
        return STATUS_CONFIG;
    }
    Arena arena = {0};
    Status status = STATUS_OK;
    // The ranks meet first, so that even a bad config is reported once.
    if (strcmp(argv[1], "run") == 0 || strcmp(argv[1], "verify") == 0) {
        signals_catch_stops();
        status = signals_start_ranks();
    } else {
        watchdog_start(&signals_control);
    }
    if (status == STATUS_OK)
        status = ranks_agree(dispatch(&arena, argc - 1, argv + 1));
    bool prints_data =
        strcmp(argv[1], "init") == 0 || strcmp(argv[1], "show") == 0 || strcmp(argv[1], "help") == 0;
    if ((fflush(stdout) != 0 || ferror(stdout)) && prints_data && status == STATUS_OK)
        status = FAIL(STATUS_OUTPUT, "cannot write to standard output: %s", strerror(errno));
    if (status != STATUS_OK && is_first_rank())
        print_safely(stderr, "ppipe: %s\n", failure_text());
    ranks_stop();
    arena_free(&arena);
    return (int)status;
}
