// One status type for every function that can fail. Its values are the exit codes of ppipe.
// The message that goes with a failure is kept per thread, until that thread fails again.
#pragma once

#include "base/portable.h"

BEGIN_C

typedef enum {
    STATUS_OK = 0,
    STATUS_DIFFERENT = 1,
    STATUS_CONFIG = 2,
    STATUS_INPUT = 3,
    STATUS_OUTPUT = 4,
    STATUS_RESOURCE = 5,
    STATUS_INTERRUPTED = 75,
} Status;

enum { FAILURE_TEXT_BYTES = 8192 };

// The arguments may include failure_text(), which is how a caller adds context.
PRINTF_LIKE(1) void failure_set(const char *format, ...);
const char *failure_text(void);

#define FAIL(status, ...) (failure_set(__VA_ARGS__), (status))

#define TRY(call)                                                                                            \
    do {                                                                                                     \
        Status tried_ = (call);                                                                              \
        if (tried_ != STATUS_OK)                                                                             \
            return tried_;                                                                                   \
    } while (0)

// For functions that clean up: needs a local `Status status` and a label `done`.
#define TRY_GOTO(call)                                                                                       \
    do {                                                                                                     \
        status = (call);                                                                                     \
        if (status != STATUS_OK)                                                                             \
            goto done;                                                                                       \
    } while (0)

END_C
