// What libhdf5 is working on. It trusts the files that it reads, so a damaged one can make it crash or loop
// for ever. The program around a job can then at least name the file.
#pragma once

#include <hdf5.h>

#include "base/status.h"

enum { H5_ACTIVITY_PATH_BYTES = 1024 }; // longer paths are cut

// Says which file the calling thread's next calls of libhdf5 read; "" for none.
void h5_set_current_file(const char *path);
// These two speak of the calling thread, and are safe in a signal handler.
const char *h5_current_file(void);
bool h5_is_in_brief_call(void);

// Declares that the rest of the scope reads a little of the file of `id`, and so takes next to no time. It is
// for what lies in a global heap, which has no checksum: text and lists of variable length.
#define H5_BRIEF_CALL(id)                                                                                    \
    __attribute__((cleanup(h5_end_brief_call), unused)) bool brief_call_ = h5_begin_brief_call(id)
// False if it is nested in another.
bool h5_begin_brief_call(hid_t id);
void h5_end_brief_call(const bool *is_outermost);

// For any thread: the processor time of the brief call under way, with its file in `path`; or 0.
double h5_brief_call_seconds(char path[H5_ACTIVITY_PATH_BYTES]);
