// The elements of one input: how each file's records become them.
#pragma once

#include "base/value.h"
#include "pipeline/read/source.h"

// Zero-initialise it, and set the first four fields.
typedef struct {
    InputInfo *info;
    const Value *options;
    const char *field; // or NULL
    bool widens;       // files of different types are not refused, but give float64
    const char *first_label;
    VECTOR(ConversionRun) runs;
    JoinedTimes times;
    const char *other_type; // the refusal of a file's type, unless times are converted anyway
    bool respells_units;
    uint64_t usable_markers; // a bit for each value of `missing` that some file can hold
} Elements;

// One file's array.
typedef struct {
    const Store *store;
    hid_t dataset; // negative if attributes are to be ignored
    bool is_netcdf;
    int64_t first_row;
    char *padding;       // the record that pads a short netCDF variable, to be filled in; or NULL
    int64_t padding_row; // where rows of nothing but padding start, if there is no other padding; or -1
} FileArray;

// Fails with STATUS_INPUT if the file does not agree with the first.
MUST_USE Status elements_add_file(Catalog *catalog, Elements *elements, const FileArray *array);

// Completes the InputInfo, but for its shape, view and names. Times that must be converted or checked get a
// copy of the source.
MUST_USE Status elements_finish(Elements *elements, Source *source);
