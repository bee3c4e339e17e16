// Does a job's work on a thread of its own, and relays its notes and progress to the calling thread.
//
// So the program's callbacks run where it expects them, under none of ppipe's locks, and on time whatever the
// job is busy with. And the job neither sees nor changes what belongs to the caller's thread: its locale, its
// floating-point mode, its signals and its current GPU.
#pragma once

#include "pipeline/library/request.h"

// `work` gets a Job that has only its notes and progress. With a Process it runs on the calling thread.
MUST_USE Status relay_run(ppipe_job *request, bool shows_progress, Status (*work)(Job *job, void *context),
                          void *context);
