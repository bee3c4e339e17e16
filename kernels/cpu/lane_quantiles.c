// A rank is found a bit at a time, from the top: a bit is set if no more keys than the rank lie below the
// result. That takes many looks at the keys, but each is a few vector instructions with no branch. Short
// lanes go side by side, and the keys of a long one fill the vectors themselves.
#ifdef T

// Keys are `length` rows of `width` lanes, which is a constant. What is not present has the highest key.

ALWAYS_INLINE void TYPED(count_below)(const BITS *restrict keys, int64_t length, int width,
                                      const BITS *restrict bounds, int32_t *restrict counts) {
    typedef BITS Row __attribute__((vector_size(VECTOR_BYTES), aligned(sizeof(T)), may_alias));
    enum {
        N = VECTOR_BYTES / sizeof(T),
        ROWS = LANES_BYTES / VECTOR_BYTES,
        MOST = sizeof(T) == 1 ? 192 : 1 << 15
    };
    for (int lane = 0; lane < width; lane++)
        counts[lane] = 0;
    for (int64_t first = 0; first < length; first += MOST) {
        int64_t end = min64(length, first + MOST);
        if (width == 1) {
            BITS count = 0;
#pragma GCC unroll 4
            for (int64_t i = first; i < end; i++)
                count += keys[i] < bounds[0];
            counts[0] += (int32_t)count;
            continue;
        }
        Row sums[ROWS] = {0};
#pragma GCC unroll 2
        for (int64_t i = first; i < end; i++)
            for (int k = 0; k < ROWS; k++)
                sums[k] -= (Row)(((const Row *)keys)[i * ROWS + k] >= ((const Row *)bounds)[k]);
        BITS others[ROWS * N];
        memcpy(others, sums, sizeof others);
        for (int lane = 0; lane < width; lane++)
            counts[lane] += (int32_t)(end - first) - (int32_t)others[lane];
    }
}

// Replaces each bound by the least key that is not below it. There must be one.
ALWAYS_INLINE void TYPED(round_up_to_keys)(const BITS *restrict keys, int64_t length, int width,
                                           BITS *restrict bounds) {
    BITS least[LANES_BYTES / sizeof(T)];
    for (int lane = 0; lane < width; lane++)
        least[lane] = (BITS)-1;
    for (int64_t i = 0; i < length; i++)
#pragma GCC unroll 1
        for (int lane = 0; lane < width; lane++) { // what is below wraps around to above all the rest
            BITS distance = (BITS)(keys[i * width + lane] - bounds[lane]);
            least[lane] = distance < least[lane] ? distance : least[lane];
        }
    for (int lane = 0; lane < width; lane++)
        bounds[lane] += least[lane];
}

// Finds each lane's key of a rank. It is done once exactly that many keys lie below the bits so far.
ALWAYS_INLINE void TYPED(bisect)(const BITS *keys, int64_t length, int width, const int32_t *ranks,
                                 BITS prefix, BITS varying, BITS *found) {
    enum { WIDTH = LANES_BYTES / sizeof(T) };
    int32_t below[WIDTH] = {0}, counts[WIDTH], is_open = 1;
    BITS bounds[WIDTH];
    for (int lane = 0; lane < width; lane++)
        found[lane] = prefix;
    while (varying && is_open) {
        BITS bit = (BITS)((BITS)1 << (63 - __builtin_clzll(varying)));
        varying ^= bit;
        for (int lane = 0; lane < width; lane++)
            bounds[lane] = found[lane] | bit;
        TYPED(count_below)(keys, length, width, bounds, counts);
        is_open = 0;
        for (int lane = 0; lane < width; lane++) {
            found[lane] = counts[lane] <= ranks[lane] ? bounds[lane] : found[lane];
            below[lane] = counts[lane] <= ranks[lane] ? counts[lane] : below[lane];
            is_open |= below[lane] ^ ranks[lane];
        }
    }
    TYPED(round_up_to_keys)(keys, length, width, found);
}

// Given the keys of some ranks, finds those of the `ranks` that are the same or the next.
ALWAYS_INLINE void TYPED(step_up)(const BITS *keys, int64_t length, int width, const int32_t *ranks,
                                  const BITS *lower, BITS *upper) {
    int32_t counts[LANES_BYTES / sizeof(T)];
    for (int lane = 0; lane < width; lane++)
        upper[lane] = (BITS)(lower[lane] + (lower[lane] != (BITS)-1));
    TYPED(count_below)(keys, length, width, upper, counts);
    for (int lane = 0; lane < width; lane++)
        upper[lane] = counts[lane] > ranks[lane] ? lower[lane] : upper[lane];
    TYPED(round_up_to_keys)(keys, length, width, upper);
}

// Writes the keys of a part, and counts those that are present. Lanes that it lacks get none.
ALWAYS_INLINE void TYPED(load_keys)(const LaneQuantilesArgs *args, const Part *part, const uint8_t *valid,
                                    int width, BITS *restrict keys, int32_t *restrict counts) {
    const T *restrict data = args->in.data;
    const int64_t inner = args->grouping.lanes.inner, length = part->length, n_lanes = part->n_lanes;
    if (width > 1 && n_lanes == width && part->lane % inner + width <= inner) {
        int64_t offset = element_of_lane(&args->grouping.lanes, part->lane, 0);
        for (int64_t i = 0; i < length; i++) {
            int64_t row = offset + (part->positions ? part->positions[i] : i) * inner;
#pragma GCC unroll 1
            for (int lane = 0; lane < width; lane++) {
                BITS is_present = TYPED(present)(data, valid, row + lane);
                keys[i * width + lane] = TYPED(key)(data[row + lane]) | (BITS)(is_present - 1);
                counts[lane] += (int32_t)is_present;
            }
        }
        return;
    }
    if (n_lanes < width)
        memset(keys, 0xFF, (size_t)(length * width) * sizeof(T));
    for (int lane = 0; lane < n_lanes; lane++) {
        int64_t offset = element_of_lane(&args->grouping.lanes, part->lane + lane, 0);
        int32_t count = 0;
        for (int64_t i = 0; i < length; i++) {
            int64_t at = offset + (part->positions ? part->positions[i] : i) * inner;
            BITS is_present = TYPED(present)(data, valid, at);
            keys[i * width + lane] = TYPED(key)(data[at]) | (BITS)(is_present - 1);
            count += (int32_t)is_present;
        }
        counts[lane] = count;
    }
}

ALWAYS_INLINE void TYPED(bisect_part)(const LaneQuantilesArgs *args, const Part *part, int width) {
    enum { WIDTH = LANES_BYTES / sizeof(T) };
    const Quantiles *quantiles = &args->quantiles;
    BITS *keys = (BITS *)(void *)args->scratch, lower[WIDTH], upper[WIDTH], all = (BITS)-1, any = 0;
    int32_t counts[WIDTH] = {0}, lower_ranks[WIDTH], upper_ranks[WIDTH];
    double t[WIDTH];
    if (args->in.valid)
        TYPED(load_keys)(args, part, args->in.valid, width, keys, counts);
    else
        TYPED(load_keys)(args, part, NULL, width, keys, counts);
    // Bits that all keys share need no look. No float has the highest key, so there it does not count.
    for (int64_t i = 0; i < part->length * width; i++)
        all &= keys[i], any |= type_is_float(TAG) && keys[i] == (BITS)-1 ? 0 : keys[i];
    for (int64_t k = 0; k < quantiles->count; k++) {
        bool steps = false;
        Neighbours pair = {0};
        for (int lane = 0; lane < width; lane++) {
            if (!lane || counts[lane] != counts[lane - 1])
                pair = neighbours_of(quantiles->method, quantiles->levels[k].q, max64(counts[lane], 1));
            lower_ranks[lane] = (int32_t)pair.lower, upper_ranks[lane] = (int32_t)pair.upper,
            t[lane] = pair.t;
            steps |= pair.lower != pair.upper;
        }
        TYPED(bisect)(keys, part->length, width, lower_ranks, all, any & (BITS)~all, lower);
        if (steps)
            TYPED(step_up)(keys, part->length, width, upper_ranks, lower, upper);
        for (int lane = 0; lane < part->n_lanes; lane++)
            args->values[cell_of(args, part, lane) * quantiles->count + quantiles->levels[k].place] =
                counts[lane] ? quantile_between(TAG, lower[lane], steps ? upper[lane] : lower[lane], t[lane])
                             : NAN;
    }
    for (int lane = 0; args->counts && lane < part->n_lanes; lane++)
        args->counts[cell_of(args, part, lane)] = counts[lane];
}

// Takes the first of the part's lanes, by partitioning.
static void TYPED(partition_lane)(const LaneQuantilesArgs *args, const Part *part, int64_t *ranks) {
    const Lanes *lanes = &args->grouping.lanes;
    uint64_t *keys = (uint64_t *)(void *)args->scratch,
             *found = (uint64_t *)ranks + 2 * args->quantiles.count;
    int64_t count = 0, offset = element_of_lane(lanes, part->lane, 0), cell = cell_of(args, part, 0);
    for (int64_t i = 0; i < part->length; i++) {
        int64_t at = offset + (part->positions ? part->positions[i] : i) * lanes->inner;
        keys[count] = TYPED(key)(((const T *)args->in.data)[at]);
        count += TYPED(present)(args->in.data, args->in.valid, at);
    }
    int64_t n_ranks = quantile_ranks(&args->quantiles, count, ranks);
    select_ranks(keys, count, ranks, n_ranks);
    for (int64_t k = 0; k < n_ranks; k++)
        found[k] = keys[ranks[k]];
    quantile_values(&args->quantiles, TAG, count, ranks, found, args->values + cell * args->quantiles.count);
    if (args->counts)
        args->counts[cell] = count;
}

// One group of the lanes from part.lane to `end`.
static void TYPED(take_group)(const LaneQuantilesArgs *args, Part part, int64_t end, int64_t *ranks) {
    enum { WIDTH = LANES_BYTES / sizeof(T) };
    const Lanes *lanes = &args->grouping.lanes;
    bool may_go_abreast = lanes->length <= LONGEST_ABREAST && (lanes->inner > 1 || part.length < LONG_ROW);
    for (; part.lane < end; part.lane += part.n_lanes) {
        bool bisects = args->quantiles.count <= MOST_BISECTED_LEVELS && part.length;
        part.n_lanes =
            bisects && may_go_abreast && end - part.lane >= WIDTH / 4 ? min64(WIDTH, end - part.lane) : 1;
        if (part.n_lanes > 1)
            TYPED(bisect_part)(args, &part, WIDTH);
        else if (bisects && (part.length >= LONG_ROW / 2 || lanes->length > LONGEST_ABREAST))
            TYPED(bisect_part)(args, &part, 1);
        else
            TYPED(partition_lane)(args, &part, ranks);
    }
}

#else

#include "kernels/cpu/cpu.h"
#include "kernels/selection.h"

#ifdef __AVX512F__
#define VECTOR_BYTES 64
#elif defined(__AVX2__)
#define VECTOR_BYTES 32
#else
#define VECTOR_BYTES 16
#endif

enum { LONG_ROW = 256 };

// The elements of one group, in some consecutive lanes.
typedef struct {
    int64_t lane, n_lanes, group;
    int64_t length;
    const int32_t *positions; // NULL for all
} Part;

ALWAYS_INLINE int64_t cell_of(const LaneQuantilesArgs *args, const Part *part, int lane) {
    return (part->lane + lane) * args->grouping.n_groups + part->group;
}

#define TEMPLATE "kernels/cpu/lane_quantiles.c"
#include "kernels/cpu/each_type.h"

// Sorts a lane's positions by id. Those of group g then run from starts[g] to starts[g + 1].
static void sort_positions(const Grouping *grouping, int64_t lane, int64_t *starts, int32_t *positions) {
    const Lanes *lanes = &grouping->lanes;
    const int32_t *ids = grouping->ids + (grouping->by_position ? 0 : element_of_lane(lanes, lane, 0));
    int64_t step = grouping->by_position ? 1 : lanes->inner;
    memset(starts, 0, (size_t)(grouping->n_groups + 2) * sizeof *starts);
    for (int64_t i = 0; i < lanes->length; i++)
        starts[ids[i * step] + 2] += ids[i * step] != NO_GROUP;
    for (int64_t group = 1; group <= grouping->n_groups; group++)
        starts[group + 1] += starts[group];
    for (int64_t i = 0; i < lanes->length; i++)
        if (ids[i * step] != NO_GROUP)
            positions[starts[ids[i * step] + 1]++] = (int32_t)i;
}

void CPU(lane_quantiles)(const LaneQuantilesArgs *args) {
    static void (*const take_group[])(const LaneQuantilesArgs *, Part, int64_t, int64_t *) =
        BY_TYPE(take_group);
    const Grouping *grouping = &args->grouping;
    int64_t n_lanes = grouping->lanes.outer * grouping->lanes.inner, length = grouping->lanes.length,
            n_levels = args->quantiles.count;
    int64_t *ranks = (int64_t *)(void *)(args->scratch + lane_keys_bytes(args->in.type, length, n_levels)),
            *starts = ranks + 4 * n_levels;
    if (!grouping->ids) {
        take_group[args->in.type](args, (Part){.length = length}, n_lanes, ranks);
        return;
    }
    int32_t *positions = (int32_t *)(starts + grouping->n_groups + 2);
    for (int64_t lane = 0, step = grouping->by_position ? n_lanes : 1; lane < n_lanes; lane += step) {
        sort_positions(grouping, lane, starts, positions);
        for (int64_t group = 0; group < grouping->n_groups; group++) {
            Part part = {lane, 0, group, starts[group + 1] - starts[group], positions + starts[group]};
            take_group[args->in.type](args, part, lane + step, ranks);
        }
    }
}

#endif
