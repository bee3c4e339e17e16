// Ends a run on SIGINT, SIGTERM, SIGHUP or SIGUSR1 with STATUS_INTERRUPTED, leaving nothing behind.
#pragma once

void signals_install(void);

// The one file to remove if the process has to end at once. NULL when there is none.
void signals_remove_on_exit(const char *path);
