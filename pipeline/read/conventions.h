// What a dataset's attributes say of its stored numbers: missing-value markers, signedness, packing and
// units.
#pragma once

#include "base/input_info.h"
#include "pipeline/h5/h5.h"

typedef struct {
    const char *units, *calendar; // either may be NULL
} Meaning;

// Completes a conversion whose storage part is set. `dataset` is negative if attributes are to be ignored.
// The message of a failure goes on from the dataset's label.
MUST_USE Status conventions_read(Arena *arena, hid_t dataset, bool is_netcdf, Conversion *conversion,
                                 Meaning *meaning);

// Rounds `marker` to a stored float type. False, with nothing added, if no stored value can equal it.
bool conversion_add_marker(Conversion *conversion, Scalar marker);

// The type of the elements that a conversion gives.
ElemType converted_type(const Conversion *conversion);
// The element for the stored value at `stored`, which need not be aligned. NaN if it is missing.
Scalar conversion_load(const Conversion *conversion, const char *stored);
// Stores a value that reads as missing: NaN for a float, and for an integer the first marker, which must
// exist.
void conversion_store_missing(const Conversion *conversion, char *stored);
