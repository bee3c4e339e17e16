// The list of kernels. Each has one argument struct, a function in kernels/cpu/ and a launcher in
// kernels/cuda/, and both sides give the same bits. Pointers in the arguments are device memory.
#pragma once

#include "kernels/bins.h"
#include "kernels/convert.h"
#include "kernels/count.h"
#include "kernels/dates.h"
#include "kernels/exact_sum.h"
#include "kernels/extreme.h"
#include "kernels/formula.h"
#include "kernels/look_up.h"
#include "kernels/moments.h"
#include "kernels/quantile.h"
#include "kernels/skyline.h"
#include "kernels/top.h"
#include "kernels/window.h"

// out[i] = from[index_at(map, i)]: broadcasts, subscripts and strides become a dense column.
typedef struct {
    int64_t count;
    int element_bytes;
    IndexMap map;
    const void *from;
    void *out;
    bool scatters; // the other way: out[index_at(map, i)] = from[i]
} GatherArgs;

// Packs the flagged elements, in order. `values` and `indices` are each optional.
typedef struct {
    int64_t count;
    const uint8_t *flags;
    ElemType type;
    const void *from;
    void *values;
    int64_t first_index;
    int64_t *indices;
    int64_t *n_selected;
    Scalar low, high; // without flags, and then without indices, it packs the elements between these
} SelectArgs;

// X(name, arguments)
#define EACH_KERNEL(X)                                                                                       \
    X(convert, ConvertArgs)                                                                                  \
    X(gather, GatherArgs)                                                                                    \
    X(map, MapArgs)                                                                                          \
    X(formula, FormulaArgs)                                                                                  \
    X(date, DateArgs)                                                                                        \
    X(select, SelectArgs)                                                                                    \
    X(bin, BinArgs)                                                                                          \
    X(look_up, LookUpArgs)                                                                                   \
    X(count, CountArgs)                                                                                      \
    X(count_bins, CountBinsArgs)                                                                             \
    X(count_finalize, FinalizeArgs)                                                                          \
    X(extreme, ExtremeArgs)                                                                                  \
    X(extreme_finalize, FinalizeArgs)                                                                        \
    X(sum, SumArgs)                                                                                          \
    X(sum_finalize, FinalizeArgs)                                                                            \
    X(addends, AddendsArgs)                                                                                  \
    X(moments_finalize, FinalizeArgs)                                                                        \
    X(sample, SampleArgs)                                                                                    \
    X(count_keys, CountKeysArgs)                                                                             \
    X(lane_quantiles, LaneQuantilesArgs)                                                                     \
    X(contenders, ContendersArgs)                                                                            \
    X(lane_top, LaneTopArgs)                                                                                 \
    X(scan_summarize, ScanArgs)                                                                              \
    X(scan_advance, ScanArgs)                                                                                \
    X(scan_apply, ScanArgs)                                                                                  \
    X(pad, PadArgs)                                                                                          \
    X(running_summarize, RunningArgs)                                                                        \
    X(running_advance, RunningArgs)                                                                          \
    X(running_apply, RunningArgs)                                                                            \
    X(history, HistoryArgs)                                                                                  \
    X(block_maxima, BlockMaxArgs)                                                                            \
    X(block_advance, BlockMaxArgs)                                                                           \
    X(window_extreme, BlockMaxArgs)                                                                          \
    X(prefilter, PrefilterArgs)                                                                              \
    X(skyline, SkylineArgs)

#define KERNEL_ID(name, Args) KERNEL_##name,
typedef enum { EACH_KERNEL(KERNEL_ID) N_KERNELS } KernelId;
#undef KERNEL_ID
