#ifdef T

// The least key that can rank before a bar from `first` on. Positions only rise within a tile.
ALWAYS_INLINE BITS TYPED(least_contender)(Ranked bar, int64_t first) {
    return (BITS)(bar.key + (bar.index < first && (BITS)bar.key != (BITS)-1));
}

ALWAYS_INLINE Contender *TYPED(contend)(const ContendersArgs *args, int64_t i, int64_t position,
                                        int64_t entry, Contender *out) {
    BITS key = TYPED(key)(((const T *)args->in.data)[i]) ^ (BITS)key_flip(TAG, args->is_min);
    Ranked bar = bar_load(&args->bars[entry]);
    if (key < bar.key || !TYPED(present)(args->in.data, args->in.valid, i))
        return out;
    return admit(out, (Ranked){key, index_at(&args->grouping.lanes.along, position)}, entry, bar);
}

// Flags the present elements whose keys reach `least`, which is one for all or one for each. False if none
// does.
ALWAYS_INLINE bool TYPED(flag)(Column in, int64_t first, int64_t count, BITS flip, const BITS *least,
                               int step, uint8_t *restrict flags) {
    const T *data = (const T *)in.data + first;
    const uint8_t *valid = in.valid ? in.valid + first : NULL;
    uint8_t any = 0;
    if (valid)
        for (int64_t i = 0; i < count; i++)
            any |= flags[i] =
                (int)TYPED(present)(data, valid, i) & ((BITS)(TYPED(key)(data[i]) ^ flip) >= least[i * step]);
    else
        for (int64_t i = 0; i < count; i++)
            any |= flags[i] =
                (int)TYPED(present)(data, NULL, i) & ((BITS)(TYPED(key)(data[i]) ^ flip) >= least[i * step]);
    memset(flags + count, 0, 8);
    return any;
}

// A lane whose elements are adjacent.
ALWAYS_INLINE Contender *TYPED(contend_row)(const ContendersArgs *args, int64_t offset, int64_t entry,
                                            BITS least, Contender *out) {
    const IndexMap *along = &args->grouping.lanes.along;
    const BITS flip = (BITS)key_flip(TAG, args->is_min);
    const T *data = (const T *)args->in.data + offset;
    const Ranked bar = bar_load(&args->bars[entry]);
    const bool is_dense = along->rank == 1 && along->stride[0] == 1;
    uint8_t flags[PAGE_LANES + 8];
    for (int64_t at = 0, length = args->grouping.lanes.length, base = along->base; at < length;
         at += PAGE_LANES) {
        int64_t count = min64(PAGE_LANES, length - at);
        if (TYPED(flag)(args->in, offset + at, count, flip, &least, 0, flags))
            EACH_FLAG(flags, count, i,
                      out = admit(out,
                                  (Ranked){(BITS)(TYPED(key)(data[at + i]) ^ flip),
                                           is_dense ? base + at + i : index_at(along, at + i)},
                                  entry, bar));
    }
    return out;
}

static Contender *TYPED(contenders)(const ContendersArgs *given) {
    const ContendersArgs args = *given; // a copy, which no store can change
    const Lanes *lanes = &args.grouping.lanes;
    const BITS flip = (BITS)key_flip(TAG, args.is_min);
    Contender *out = args.out;
    BITS least[PAGE_LANES];
    uint8_t flags[PAGE_LANES + 8];
    if (args.grouping.ids || (lanes->inner == 1 ? lanes->length : lanes->inner) < LONG_ROW) {
        EACH_GROUPED(&args.grouping, i, position, entry,
                     out = TYPED(contend)(&args, i, position, entry, out));
        return out;
    }
    for (Run run = {0}; run_next(lanes, false, &run);) {
        for (int64_t k = 0; k < run.count; k++)
            least[k] = TYPED(least_contender)(bar_load(&args.bars[run.state + k]), lanes->along.base);
        for (int64_t at = 0; lanes->inner > 1 && at < lanes->length; at++) {
            int64_t row = run.offset + at * lanes->inner;
            if (TYPED(flag)(args.in, row, run.count, flip, least, 1, flags))
                EACH_FLAG(flags, run.count, k, out = TYPED(contend)(&args, row + k, at, run.state + k, out));
        }
        for (int64_t k = 0; lanes->inner == 1 && k < run.count; k++)
            out = TYPED(contend_row)(&args, run.offset + k * lanes->length, run.state + k, least[k], out);
    }
    return out;
}

static void TYPED(lane_top)(const LaneTopArgs *args) {
    const Lanes *lanes = &args->lanes;
    const BITS flip = (BITS)key_flip(TAG, args->results.is_min);
    int64_t count, k = args->results.k;
    Ranked bar;
    Shortlist list = {k, shortlist_capacity(k, lanes->length), &count, args->scratch, &bar};
    for (int64_t lane = 0; lane < lanes->outer * lanes->inner; lane++) {
        int64_t i = element_of_lane(lanes, lane, 0), start = index_at(&args->starts, lane);
        count = 0, bar = lowest_bar();
        for (int64_t position = 0; position < lanes->length; position++, i += lanes->inner) {
            BITS key = TYPED(key)(((const T *)args->in.data)[i]) ^ flip;
            if (key >= bar.key && TYPED(present)(args->in.data, args->in.valid, i))
                shortlist_offer(&list, (Ranked){key, start + index_at(&lanes->along, position)});
        }
        shortlist_write(&list, &args->results, lane);
    }
}

#else

#include "kernels/cpu/cpu.h"
#include "kernels/cpu/runs.h"
#include "kernels/selection.h"

enum { LONG_ROW = 16 };

ALWAYS_INLINE Contender *admit(Contender *out, Ranked element, int64_t entry, Ranked bar) {
    out->element.key = element.key, out->element.index = element.index, out->entry = entry;
    return out + ranks_before(element, bar);
}

#define TEMPLATE "kernels/cpu/top.c"
#include "kernels/cpu/each_type.h"

void CPU(contenders)(const ContendersArgs *args) {
    static Contender *(*const contenders[])(const ContendersArgs *) = BY_TYPE(contenders);
    *args->n_out = contenders[args->in.type](args) - args->out;
}

void CPU(lane_top)(const LaneTopArgs *args) {
    static void (*const lane_top[])(const LaneTopArgs *) = BY_TYPE(lane_top);
    lane_top[args->in.type](args);
}

#endif
