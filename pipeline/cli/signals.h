// The signals that ask the command to stop.
//
// SIGTERM, SIGUSR1 and SIGHUP ask the job for a checkpoint, and SIGINT asks it only to stop. A job that does
// not answer is ended by the watchdog (watchdog.h).
#pragma once

#include "base/status.h"
#include "pipeline/run/control.h"

// What the handlers share with the job.
extern JobControl signals_control;

// For the commands that run jobs. The others keep the signals' usual effects.
void signals_catch_stops(void);

// An MPI_Init that cannot connect ends its process, with an exit code and words of its own. So where that may
// happen the task goes on in a child, and the parent stays to pass signals on, and to explain.
// Starts the ranks like ranks_start, and returns in the parent only with that explanation.
MUST_USE Status signals_start_ranks(void);
