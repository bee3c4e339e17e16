// What an export takes from a result file: each stage's main result, and what labels its axes.
// Failures are STATUS_INPUT.
#pragma once

#include "pipeline/cli/stored.h"
#include "pipeline/run/control.h"

typedef struct Array Array;

typedef struct {
    const char *name; // `dim_N` is no name
    int64_t length;
    Array *scale;   // its coordinate or keys, or NULL
    Array *indices; // for a first axis, where the stage found each row; or NULL
} ArrayAxis;

struct Array {
    const char *name, *stage, *path;
    Stored stored;
    ArrayAxis *dimensions;
    const char *units, *calendar;
    Scalar fill;     // its _FillValue, or NaN
    Array *found_at; // indices of its shape, which are -1 where it is missing; or NULL
    // For a key of a skyline's rows, `stored` holds their groups, and `keys` the key's values or edges.
    Array *keys;
    int64_t groups_per_key;
    enum { KEY_VALUES, KEY_LINEAR_BINS, KEY_LOG_BINS } key_kind;
};

typedef VECTOR(Array *) Arrays;

typedef struct {
    const char *name;
    bool is_table;
    bool may_have_gaps; // some of its values can be missing
    bool fills_high;    // as in a Result
    Arrays values;      // one, named after the stage; or a table's members; or none, if nothing was saved
    Arrays extras;      // a skyline's rank and keys, with one value for each row
} StageArrays;

typedef struct {
    Arena *arena;
    const char *path;
    hid_t file;
    const Value *config;
    Arrays open;
} ArraySource;

// `name` is STAGE, or STAGE.DATASET for another than the main result.
MUST_USE Status arrays_of_stage(ArraySource *source, const char *name, StageArrays *stage);
void arrays_close(ArraySource *source);

static inline ElemType array_type(const Array *array) {
    return (array->keys ? array->keys : array)->stored.type;
}

// Whether some element equals it. A request to stop, or a failure to read, cuts the search short.
bool array_has(const Array *array, Scalar wanted, const JobControl *control);
// Likewise whether float64 holds each of its integers but the fill value, and tells them from that.
bool array_fits_float64(const Array *array, const JobControl *control);

// Gives why results along the two cannot share an axis, or NULL if they can.
const char *dimensions_differ(const ArrayAxis *a, const ArrayAxis *b);

// Reads single elements, fastest in C order. Zero-initialise it but for `array` and `most`.
typedef struct {
    const Array *array;
    int64_t most; // elements held at a time
    Slabs own, other;
    Status status;
} Cursor;

// Missing also after a failure, which sets `status`.
Scalar cursor_read(Cursor *cursor, int64_t position);
void cursor_free(Cursor *cursor);
