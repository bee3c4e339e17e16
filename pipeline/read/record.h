// HDF5 datatypes as records: where in an element each wanted number is, and how it is stored.
#pragma once

#include "base/input_info.h"
#include "pipeline/h5/h5.h"

// Chooses the type to read a dataset in, given the fields that its inputs want (NULL for the whole
// element). That is the stored type itself where its bytes can be used as they are. Otherwise
// *why_converted is set, and it is a type for libhdf5 to convert to. The caller closes it.
MUST_USE Status record_choose_type(hid_t stored, const char *const *fields, int n_fields, hid_t *record,
                                   const char **why_converted);

// Finds a field in a type that record_choose_type gave. Sets the storage part of `conversion`.
MUST_USE Status record_find(hid_t record, const char *field, Conversion *conversion, Shape *cell);

// Fails with STATUS_INPUT unless a field of a stored type, or with NULL its whole element, has numbers.
MUST_USE Status record_check(hid_t stored, const char *field);

// Whether it is a compound type, or an array of one.
bool record_has_fields(hid_t type);
typedef VECTOR(const char *) FieldNames;
// Appends the fields that have none themselves, as "mass" or "position.x".
void record_list_fields(Arena *arena, hid_t type, FieldNames *fields);
