// Ends the process where the job cannot end itself:
//
//   libhdf5 crashes on a damaged file, or never returns from a brief call    a message that names it, exit 3
//   the job has been asked to stop, and does not answer                      exit 75
//
// It leaves the files as a kill does, so the last checkpoint stands.
#pragma once

#include "pipeline/run/control.h"

// Call it once, on the main thread, after any fork.
void watchdog_start(const JobControl *control);

// Says "interrupted", and exits with 75. Safe in a signal handler.
_Noreturn void watchdog_end_interrupted(void);
