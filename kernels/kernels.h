// The list of kernels. Each has one argument struct, a function in kernels/cpu/ and a launcher in
// kernels/cuda/, and both sides give the same bits. Pointers in the arguments are device memory.
#pragma once

#include "kernels/bins.h"
#include "kernels/convert.h"
#include "kernels/exact_sum.h"
#include "kernels/extreme.h"
#include "kernels/map.h"
#include "kernels/skyline.h"

// out[i] = from[index_at(map, i)]: broadcasts, subscripts and strides become a dense column.
typedef struct {
    int64_t count;
    int element_bytes;
    IndexMap map;
    const void *from;
    void *out;
} GatherArgs;

// Adds the number of each lane's present elements to that lane's entry of `counts`, which need
// only be aligned to 8 bytes.
typedef struct {
    Column in;
    Lanes lanes;
    int64_t *counts;
    bool shared;   // other threads may be updating the same state
    bool in_range; // counts only elements from `low` to `high`, which are of their type
    Scalar low, high;
    int64_t *all_present; // for one lane of floats with a range and no mask: gets the count without the range
                          // too; or NULL
} CountArgs;

// Otherwise only the mask matters.
RULE bool count_reads_data(const CountArgs *args) {
    return args->in_range || type_is_float(args->in.type);
}

// Packs the flagged elements, in order. `values` and `indices` are each optional.
typedef struct {
    int64_t count;
    const uint8_t *flags;
    int element_bytes;
    const void *from;
    void *values;
    int64_t first_index;
    int64_t *indices;
    int64_t *n_selected;
} SelectArgs;

// X(name, arguments)
#define EACH_KERNEL(X)                                                                                       \
    X(convert, ConvertArgs)                                                                                  \
    X(gather, GatherArgs)                                                                                    \
    X(map, MapArgs)                                                                                          \
    X(count, CountArgs)                                                                                      \
    X(select, SelectArgs)                                                                                    \
    X(extreme, ExtremeArgs)                                                                                  \
    X(scan_summarize, ScanArgs)                                                                              \
    X(scan_advance, ScanArgs)                                                                                \
    X(scan_apply, ScanArgs)                                                                                  \
    X(sum, SumArgs)                                                                                          \
    X(sum_survey, SumSurveyArgs)                                                                             \
    X(sum_carry, SumCarryArgs)                                                                               \
    X(histogram, HistogramArgs)                                                                              \
    X(sieve, SieveArgs)                                                                                      \
    X(skyline, SkylineArgs)

#define KERNEL_ID(name, Args) KERNEL_##name,
typedef enum { EACH_KERNEL(KERNEL_ID) N_KERNELS } KernelId;
#undef KERNEL_ID
