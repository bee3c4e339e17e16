// What reading and writing share about libhdf5.
#pragma once

#include <hdf5.h>
#include <hdf5_hl.h>

#include "base/arena.h"
#include "base/shape.h"
#include "base/status.h"
#include "base/types.h"

// For a program that has libhdf5 to itself, before any other use. Its calling thread then needs the lock only
// while a job runs.
void h5_take_over(void);
bool h5_is_taken_over(void);
Phrase h5_version(void);

// The one lock around libhdf5, which all jobs of a process share. A thread may take it again. Never wait for
// a worker under it. Errors are not printed while it is held.
void h5_lock(void);
void h5_unlock(void);
// Holds it for the rest of the scope.
#define H5_LOCKED __attribute__((cleanup(h5_unlock_scoped), unused)) bool locked_ = (h5_lock(), true)
static inline void h5_unlock_scoped(const bool *unused) {
    (void)unused;
    h5_unlock();
}

// The most specific reason for this thread's last failed call. Ask before making another call.
Phrase h5_reason(void);
// Whether that call met a version of the format that this libhdf5 does not know.
bool h5_is_too_old(void);
// What to say of the object that it failed on: "is damaged or unreadable: ..." or "needs a newer libhdf5
// ...".
Phrase h5_fault(void);

// Closes any kind of identifier, and passes over a negative one.
void h5_close(hid_t id);
// Declares an identifier that is closed when its scope ends.
#define SCOPED __attribute__((cleanup(h5_close_scoped)))
static inline void h5_close_scoped(const hid_t *id) {
    h5_close(*id);
}

// File access with the plain POSIX driver and without locks, which cluster file systems may refuse.
hid_t h5_file_access(void);
// Read-only. Fails with STATUS_INPUT, and says what the file is if it is not HDF5.
MUST_USE Status h5_open(const char *path, hid_t *file);
// The same, with the arguments of H5Fopen.
MUST_USE Status h5_open_with(const char *path, unsigned flags, hid_t access, hid_t *file);

hid_t h5_native_type(ElemType type);
// The narrowest that holds the values of an integer or float type. False for other types.
bool h5_element_type(hid_t stored, ElemType *type);
// A null dataspace has shape (0,). False if it cannot be read, or has 2^63 elements or more.
bool h5_shape(hid_t space, Shape *shape);
hid_t h5_space(const Shape *shape);
herr_t h5_select_box(hid_t space, const Box *box);

// These take a dataset or an attribute.
bool h5_is_attribute(hid_t id);
hid_t h5_type_of(hid_t id);
hid_t h5_space_of(hid_t id);
bool h5_read_whole(hid_t id, hid_t type, void *data);

// A text attribute, or NULL if there is none or it is not text.
const char *h5_text_attribute(Arena *arena, hid_t object, const char *name);
// The same, but false if it is damaged.
bool h5_read_text_attribute(Arena *arena, hid_t object, const char *name, const char **text);
// The same for a dataset.
const char *h5_text_dataset(Arena *arena, hid_t group, const char *name);

// netCDF's name for a dimension scale that has a length and no values.
#define H5_BARE_DIMENSION "This is a netCDF dimension but not a netCDF variable."
bool h5_is_bare_dimension(hid_t dataset);

enum { RESULT_FORMAT = 1 };
// Whether the file at `path` was written by ppipe.
bool h5_is_result_file(const char *path);
