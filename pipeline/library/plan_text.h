// A job's plan for people: its inputs, its passes, its memory and the size of its output.
#pragma once

#include "pipeline/run/job.h"

// For a job that is prepared. Fails if the job does not fit in memory. `out` may be NULL, to learn only that.
MUST_USE Status print_plan(FILE *out, Job *job);
