// Creates groups, datasets and attributes. Each gives false, or a negative id, on failure, and the
// first failure's reason is kept. Nothing gets a time stamp, so equal results are equal bytes.
#pragma once

#include "pipeline/h5/h5.h"

// Keeps libhdf5's present error, unless there is an earlier one.
void objects_note_failure(void);
const char *objects_failure(void);

// Its members are listed in the order of their creation.
hid_t put_group(hid_t parent, const char *name);
// Contiguous, with its space set aside but not filled. `data` may be NULL.
hid_t put_dataset(hid_t parent, const char *name, hid_t type, const Shape *shape, const void *data);

bool put_array(hid_t parent, const char *name, ElemType type, const Shape *shape, const void *data);
bool put_integer(hid_t parent, const char *name, int64_t value);
bool put_real(hid_t parent, const char *name, double value);
// Text is variable-length UTF-8. Bytes that are not valid UTF-8 become U+FFFD.
bool put_text(hid_t parent, const char *name, const char *text);
bool put_texts(hid_t parent, const char *name, const Shape *shape, const char *const *texts);

bool tag_integer(hid_t object, const char *name, int64_t value);
bool tag_text(hid_t object, const char *name, const char *text);
