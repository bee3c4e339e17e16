#ifdef T

static void TYPED(summarize)(const ScanArgs *args) {
    const Lanes *lanes = &args->lanes;
    const T *data = args->in.data;
    const uint8_t *valid = args->in.valid;
    T *restrict best = args->segment_best;
    uint8_t *restrict flags = args->segment_flags;
    BITS flip = TYPED(flip_bits)(args->flip);
    int64_t inner = lanes->inner;
    for (Segment segment = {0}; segment_next(lanes, &segment);) {
        int64_t at = segment.offset, entry = segment.entry;
        if (inner == 1) {
            best[entry] = valid ? TYPED(greatest)(data + at, valid + at, segment.length, flip)
                                : TYPED(greatest)(data + at, NULL, segment.length, flip);
            bool seen = best[entry] > LOWEST;
            for (int64_t l = 0; !seen && l < segment.length; l++)
                seen = TYPED(present)(data, valid, at + l);
            flags[entry] = seen;
            continue;
        }
        for (int64_t k = 0; k < inner; k++) {
            best[entry + k] = LOWEST;
            flags[entry + k] = 0;
        }
        for (int64_t l = 0; l < segment.length; l++, at += inner)
            for (int64_t k = 0; k < inner; k++) {
                T x = TYPED(contender)(data, valid, at + k, flip);
                best[entry + k] = x > best[entry + k] ? x : best[entry + k];
                flags[entry + k] |= TYPED(present)(data, valid, at + k);
            }
    }
}

// Swaps a segment's own best for the best before it, and moves the running best past the segment.
ALWAYS_INLINE void TYPED(pass_segment)(T *best, uint8_t *flags, T *running, uint8_t *seen) {
    T own = *best, before = *running;
    uint8_t own_seen = *flags, seen_before = *seen;
    *best = before;
    *flags = (uint8_t)(seen_before | (seen_before & (own <= before)) * SEGMENT_QUIET);
    *running = own > before ? own : before;
    *seen = seen_before | own_seen;
}

static void TYPED(advance)(const ScanArgs *args) {
    const Lanes *lanes = &args->lanes;
    int64_t segments = segment_count(lanes), inner = lanes->inner;
    T running[PAGE_LANES], *carry = args->carry_best;
    uint8_t seen[PAGE_LANES];
    for (Run run = {0}; run_next(lanes, false, &run);) {
        int64_t lane = run.next - run.count, count = run.count;
        T *restrict best = (T *)args->segment_best + lane * segments;
        uint8_t *restrict flags = args->segment_flags + lane * segments;
        for (int64_t k = 0; k < count; k++) {
            running[k] = args->starts_lanes ? LOWEST : carry[run.state + k];
            seen[k] = args->starts_lanes ? 0 : args->carry_seen[run.state + k];
        }
        if (inner == 1)
            for (int64_t entry = 0; entry < count * segments; entry++)
                TYPED(pass_segment)
        (best + entry, flags + entry, running + entry / segments, seen + entry / segments);
        else for (int64_t k = 0; k < count; k++)
            TYPED(pass_segment)(best + k, flags + k, running + k, seen + k);
        if (!args->ends_lanes) {
            memcpy(carry + run.state, running, (size_t)count * sizeof(T));
            memcpy(args->carry_seen + run.state, seen, (size_t)count);
        }
    }
}

// Adding zero turns -0 into +0.
ALWAYS_INLINE T TYPED(output)(T best, bool seen, BITS flip, T fill) {
    T x = (T)(TYPED(flipped)(best, flip) + (T)0);
    return seen ? x : fill;
}

static void TYPED(write_outputs)(const ScanArgs *args, int64_t at, int64_t count, const T *best,
                                 const uint8_t *seen) {
    BITS flip = TYPED(flip_bits)(args->flip);
    T fill = TYPED(from_scalar)(type_fill_value(TAG, args->flip)), *restrict values = args->values;
    for (int64_t k = 0; values && k < count; k++)
        values[at + k] = TYPED(output)(best[k], seen[k] & SEGMENT_SEEN, flip, fill);
    uint8_t *restrict valid = args->valid;
    for (int64_t k = 0; valid && k < count; k++)
        valid[at + k] = seen[k] & SEGMENT_SEEN;
}

// Moves a running best past the element at `at`, and says whether that is a record.
ALWAYS_INLINE bool TYPED(step)(const T *data, const uint8_t *valid, int64_t at, BITS flip, T *best,
                               uint8_t *seen) {
    T x = TYPED(contender)(data, valid, at, flip);
    bool present = TYPED(present)(data, valid, at),
         record = present & ((x > *best) | !(*seen & SEGMENT_SEEN));
    *best = x > *best ? x : *best;
    *seen |= present;
    return record;
}

static void TYPED(apply_row)(const ScanArgs *args, const Segment *segment) {
    BITS flip = TYPED(flip_bits)(args->flip);
    T best = ((const T *)args->segment_best)[segment->entry];
    uint8_t seen = args->segment_flags[segment->entry];
    int64_t at = segment->offset, length = segment->length;
    if (seen & SEGMENT_QUIET) {
        T x = TYPED(output)(best, true, flip, 0), *values = args->values;
        for (int64_t l = 0; values && l < length; l++)
            values[at + l] = x;
        if (args->valid)
            memset(args->valid + at, 1, (size_t)length);
        if (args->records)
            memset(args->records + at, 0, (size_t)length);
        return;
    }
    T bests[SEGMENT_LENGTH + 1];
    uint8_t seens[SEGMENT_LENGTH + 1], records[SEGMENT_LENGTH];
    bests[0] = best;
    seens[0] = seen;
    for (int64_t l = 0; l < length; l++) {
        records[l] = TYPED(step)(args->in.data, args->in.valid, at + l, flip, &best, &seen);
        bests[l + 1] = best;
        seens[l + 1] = seen;
    }
    TYPED(write_outputs)(args, at, length, bests + !args->exclusive, seens + !args->exclusive);
    if (args->records)
        memcpy(args->records + at, records, (size_t)length);
}

static void TYPED(apply_columns)(const ScanArgs *args, const Segment *segment) {
    BITS flip = TYPED(flip_bits)(args->flip);
    const T *data = args->in.data;
    const uint8_t *valid = args->in.valid;
    int64_t inner = args->lanes.inner;
    uint8_t records[BLOCK];
    for (int64_t first = 0; first < inner; first += BLOCK) {
        int64_t count = min64(BLOCK, inner - first);
        T *restrict best = (T *)args->segment_best + segment->entry + first;
        uint8_t *restrict seen = args->segment_flags + segment->entry + first;
        for (int64_t l = 0, at = segment->offset + first; l < segment->length; l++, at += inner) {
            if (args->exclusive)
                TYPED(write_outputs)(args, at, count, best, seen);
            for (int64_t k = 0; k < count; k++)
                records[k] = TYPED(step)(data, valid, at + k, flip, best + k, seen + k);
            if (!args->exclusive)
                TYPED(write_outputs)(args, at, count, best, seen);
            if (args->records)
                memcpy(args->records + at, records, (size_t)count);
        }
    }
}

static void TYPED(apply)(const ScanArgs *args) {
    for (Segment segment = {0}; segment_next(&args->lanes, &segment);)
        if (args->lanes.inner == 1)
            TYPED(apply_row)(args, &segment);
        else
            TYPED(apply_columns)(args, &segment);
}

#else

#include "kernels/cpu/cpu.h"
#include "kernels/cpu/runs.h"

// A row is cut into segments of this length, so that most turn out quiet. Columns are not cut: one
// Segment then stands for all `inner` adjacent lanes.
enum { SEGMENT_LENGTH = 2048 };

typedef struct {
    int64_t offset, length, entry, next;
} Segment;

static int64_t segment_count(const Lanes *lanes) {
    return lanes->inner == 1 ? ceil_div(lanes->length, SEGMENT_LENGTH) : 1;
}

static bool segment_next(const Lanes *lanes, Segment *segment) {
    int64_t segments = segment_count(lanes), number = segment->next++,
            first = number % segments * SEGMENT_LENGTH;
    segment->offset = (number / segments * lanes->length + first) * lanes->inner;
    segment->length = lanes->inner == 1 ? min64(SEGMENT_LENGTH, lanes->length - first) : lanes->length;
    segment->entry = number * lanes->inner;
    return number < lanes->outer * segments;
}

#define TEMPLATE "kernels/cpu/scan.c"
#include "kernels/cpu/each_type.h"

void CPU(scan_summarize)(const ScanArgs *args) {
    static void (*const summarize[])(const ScanArgs *) = BY_TYPE(summarize);
    summarize[args->in.type](args);
}

void CPU(scan_advance)(const ScanArgs *args) {
    static void (*const advance[])(const ScanArgs *) = BY_TYPE(advance);
    advance[args->in.type](args);
}

void CPU(scan_apply)(const ScanArgs *args) {
    static void (*const apply[])(const ScanArgs *) = BY_TYPE(apply);
    apply[args->in.type](args);
}

#endif
