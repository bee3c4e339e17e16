// Signals that ask a run to stop. The run looks between epochs: see epochs.c.
#pragma once

// In rising order of haste.
typedef enum {
    STOP_NONE,
    STOP_AND_SAVE, // SIGTERM, SIGUSR1, SIGHUP
    STOP_NOW,      // SIGINT
} StopRequest;

void signals_install(void);
// Until this is called there is nothing to tidy, so SIGINT ends the process at once. So does a second one.
void signals_defer_interrupt(void);
StopRequest signals_request(void);
