// Creates groups, datasets and attributes. Each gives false, or a negative id, on failure, and the
// first failure's reason is kept. Nothing gets a time stamp, so equal results are equal bytes.
#pragma once

#include "base/scalar.h"
#include "kernels/codecs/codecs.h"
#include "pipeline/h5/h5.h"

// Keeps libhdf5's present error, unless there is an earlier one.
void objects_note_failure(void);
void objects_forget_failure(void);
const char *objects_failure(void);

// Its members are listed in the order of their creation.
hid_t put_group(hid_t parent, const char *name);
// A length with no values, which takes no space.
hid_t put_bare_dataset(hid_t parent, const char *name, int64_t length);
// Contiguous, with its space set aside but not filled. `data` may be NULL.
hid_t put_dataset(hid_t parent, const char *name, hid_t type, const Shape *shape, const void *data);
// For chunks that the caller has put through those filters itself.
hid_t put_chunked_dataset(hid_t parent, const char *name, hid_t type, const Shape *shape, const Shape *chunk,
                          const Filter *filters, int n_filters);

bool put_array(hid_t parent, const char *name, ElemType type, const Shape *shape, const void *data);
bool put_integer(hid_t parent, const char *name, int64_t value);
bool put_real(hid_t parent, const char *name, double value);
// Text is variable-length UTF-8. Bytes that are not valid UTF-8 become U+FFFD.
bool put_text(hid_t parent, const char *name, const char *text);
bool put_texts(hid_t parent, const char *name, const Shape *shape, const char *const *texts);

bool tag_integer(hid_t object, const char *name, int64_t value);
bool tag_text(hid_t object, const char *name, const char *text);
bool tag_texts(hid_t object, const char *name, const Shape *shape, const char *const *texts);
// Of fixed length, which netCDF reads as `char`, the only text that all its tools know.
bool tag_characters(hid_t object, const char *name, const char *text);
bool tag_real(hid_t object, const char *name, double value);
// `shape` has one element.
bool tag_number(hid_t object, const char *name, ElemType type, const Shape *shape, Scalar value);
// As h5py writes a bool.
bool tag_boolean(hid_t object, const char *name, bool value);

// Writes `count` elements of a 1-D dataset, from `first` on.
bool put_run(hid_t dataset, ElemType type, int64_t first, int64_t count, const void *data);
// The same for a box of any dataset.
bool put_box(hid_t dataset, ElemType type, const Box *box, const void *data);
// Closing a dataset writes what libhdf5 still holds of it, so that can fail too.
bool close_dataset(hid_t dataset);
// Likewise: that is when libhdf5 writes most of its metadata. A file that fails is left damaged.
bool close_file(hid_t file);
// Gives whether a call of libhdf5 went well, and notes the reason if not.
bool went_well(herr_t result);
