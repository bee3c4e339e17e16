// What the reader tells the planner about the inputs. Nothing here refers to an open file.
#pragma once

#include "base/scalar.h"
#include "base/shape.h"
#include "base/status.h"

BEGIN_C

enum {
    MAX_MARKERS = 64,
    READ_AHEAD_BYTES = 256 * 1024, // the most that a strided read takes from a file at once
};

typedef enum { HALF_NONE, HALF_IEEE, HALF_BRAIN } HalfFormat;

// What a GPU can undo, a bit for each.
enum { CODEC_BITSHUFFLE_LZ4 = 1, CODEC_LZ4 = 2, CODEC_DEFLATE = 4, CODEC_ZSTD = 8 };
enum { NVCOMP_CODECS = CODEC_DEFLATE | CODEC_ZSTD };
typedef enum { DECODE_AUTO, DECODE_CPU, DECODE_GPU, DECODE_GPU_UNCHECKED } DecodeChoice;

// How one file's stored bytes become an input's elements.
typedef struct {
    int64_t offset_bytes; // of the first value within a record
    int64_t stride_bytes; // between the values of an array-typed element
    ElemType stored;      // TYPE_F32 for the 16-bit floats
    HalfFormat half;
    bool swapped;      // stored in the other byte order
    bool as_unsigned;  // netCDF's _Unsigned = "true"
    bool was_unsigned; // _Unsigned = "false" made `stored` signed; only the reader needs to know
    bool packed;       // becomes x * scale + offset
    bool is_masked;    // each record is one value, and a last byte that is nonzero if that is missing
    double scale, offset;
    int n_markers;
    Scalar markers[MAX_MARKERS]; // stored values that mean "no data", each exact in `stored`
} Conversion;

// Of plain LZ4. A sequence is some literal bytes and a match.
typedef struct {
    int64_t block_bytes, sequences_per_mib; // both of decoded data
} Lz4Profile;

// A dataset, or the same dataset of several files joined along axis 0: an array of records.
// Inputs that differ only in field, slice or missing values share one source, and so one read.
typedef struct {
    int id;
    const char *label;
    Shape shape;
    int64_t record_bytes;
    // Data that must be decoded comes in chunks of these extents; otherwise they are all 1.
    int64_t chunk[MAX_RANK];
    int64_t chunk_bytes; // of the largest such chunk, decoded; or 0
    int n_files;         // each file starts its chunk grid afresh,
    int64_t *first_row;  // at these positions on axis 0
    const char *method;  // how it is read, for `check`
    unsigned codecs;     // that a GPU needs for it; 0 if only the CPU can decode it
    Lz4Profile lz4;      // zero unless the choice of a side needs it
    bool is_row_numbers; // nothing is stored: each record is its own position. Only picks are read from it.
} SourceInfo;

// A conversion holds from `first_row` of the source up to the next one's.
typedef struct {
    int64_t first_row;
    Conversion conversion;
} ConversionRun;

typedef struct InputInfo InputInfo;

// Of a table: a field of a compound type, or a dataset of a group.
typedef struct {
    const char *name;
    const InputInfo *input; // named "table.member"; NULL if no stage can use it, or none does
    const char *why_not;    // "holds text, ..."
    bool has_failed;        // it has numbers, but they cannot be joined or sliced
    int64_t stored_length;  // of its first axis in the first file, or -1
} Member;

typedef struct {
    const char *label; // "runs.h5: /runs is a group"; NULL if there is no table
    const char *group; // its path, if it is a group
    Member *items;     // as in a VECTOR
    int count, capacity;
} Members;

struct InputInfo {
    const char *name;
    Members members; // a table has only these and its name
    const SourceInfo *source;
    ElemType type;
    Shape cell;                       // trailing axes that an array-typed element adds to the source's
    Shape shape;                      // after slicing
    View view;                        // the slice: indexes the source's axes, then the cell's, from `shape`
    const char *units, *calendar;     // either may be NULL
    const char *axis_names[MAX_RANK]; // for each axis of `shape`, or NULL
    bool is_attribute;
    bool is_plain;    // the records are the elements, with nothing to convert
    bool has_markers; // in any file; or a mask
    int n_runs;
    ConversionRun *runs;
};

// The last of `count` ascending values, `stride_bytes` apart, that is <= x; 0 if none is.
RULE int last_at_or_before(const int64_t *values, size_t stride_bytes, int count, int64_t x) {
    int low = 0, high = count - 1;
    while (low < high) {
        int middle = (low + high + 1) / 2;
        if (*(const int64_t *)(const void *)((const char *)values + (size_t)middle * stride_bytes) <= x)
            low = middle;
        else
            high = middle - 1;
    }
    return low;
}

// Where the chunk begins that holds a position on an axis.
static inline int64_t source_chunk_start(const SourceInfo *source, int axis, int64_t at) {
    int64_t origin =
        axis ? 0 : source->first_row[last_at_or_before(source->first_row, sizeof at, source->n_files, at)];
    return at - (at - origin) % source->chunk[axis];
}

END_C
