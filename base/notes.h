// Notes tell the user of something doubtful that does not stop the job. Thread-safe.
#pragma once

#include <stdatomic.h>

#include "base/portable.h"

enum { MAX_NOTE_KINDS = 128 };

typedef struct {
    void (*show)(void *context, const char *text); // NULL for a job that is quiet
    void *context;
    const char *_Atomic kinds[MAX_NOTE_KINDS];
} Notes;

// Shows the first note of each kind, and drops the rest. A kind is a `format`, which must be a literal.
PRINTF_LIKE(2) void note(Notes *notes, const char *format, ...);
