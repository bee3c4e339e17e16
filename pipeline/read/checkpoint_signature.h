// Tells a checkpoint from a user's file of the same name.
#pragma once

#include "base/portable.h"

#define CHECKPOINT_SUFFIX ".checkpoint"

// A checkpoint of any version starts with this. It also ends with it, so that one flipped bit cannot make it
// look like a user's file.
#define CHECKPOINT_SIGNATURE "ppipe resume "

// Looks at both ends of a regular file. Leaves *is_found alone if that is too short. Returns 0 or an errno.
MUST_USE int checkpoint_find_signature(const char *path, int64_t size_bytes, bool *is_found);
