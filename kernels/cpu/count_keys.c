#ifdef T

// Bins by the leading bits, for a row of one entry.
ALWAYS_INLINE void TYPED(bin_row)(const CountKeysArgs *args, const T *data, const uint8_t *valid,
                                  int64_t length, int64_t *counts, bool shared) {
    int shift = 8 * (int)sizeof(T) - args->bits;
    for (int64_t first = 0; first < length; first += BLOCK) {
        uint32_t bins[BLOCK];
        int64_t count = min64(BLOCK, length - first);
        const uint8_t *own_valid = valid ? valid + first : NULL;
        uint32_t n_present = 0;
        for (int64_t i = 0; i < count; i++)
            n_present += TYPED(present)(data + first, own_valid, i);
        if (!args->bits) {
            add_to_count(counts, n_present, shared);
            continue;
        }
        for (int64_t i = 0; i < count; i++)
            bins[i] = (uint32_t)(TYPED(key)(data[first + i]) >> shift);
        if (n_present == count && !shared) {
#pragma GCC unroll 4
            for (int64_t i = 0; i < count; i++)
                counts[bins[i]]++;
        } else if (n_present) {
            for (int64_t i = 0; i < count; i++)
                add_to_count(&counts[bins[i]], TYPED(present)(data + first, own_valid, i), shared);
        }
    }
}

// A row of one entry with few brackets. Each looks at a whole block in vectors, and then at what is inside
// it.
ALWAYS_INLINE void TYPED(bracket_row)(Counter *counter, const T *data, const uint8_t *valid, int64_t length,
                                      int32_t first_bracket, int32_t end_bracket) {
    enum { STRETCH = sizeof(T) == 1 ? 192 : BLOCK }; // counters as narrow as the data do not overflow
    const CountKeysArgs *args = counter->args;
    int64_t totals[FEW_BRACKETS][BIN_INSIDE] = {0};
    for (int64_t first = 0; first < length; first += STRETCH) {
        BITS keys[STRETCH], n_present = 0;
        uint8_t flags[STRETCH + 8];
        int64_t count = min64(STRETCH, length - first), passed = 0;
        // What is not present gets the highest key, and is then taken off that key's count.
        for (int64_t i = 0; i < count; i++) {
            BITS is_present = TYPED(present)(data + first, valid ? valid + first : NULL, i);
            keys[i] = TYPED(key)(data[first + i]) | (BITS)(is_present - 1);
            n_present += is_present;
        }
        memset(flags + count, 0, 8);
        for (int32_t number = first_bracket; number < end_bracket; number++) {
            const BITS low = (BITS)args->brackets[number].low, high = (BITS)args->brackets[number].high;
            BITS below = 0, on_low = 0, on_high = 0;
            for (int64_t i = 0; i < count; i++) {
                below += keys[i] < low, on_low += keys[i] == low, on_high += keys[i] == high;
                flags[i] = (keys[i] > low) & (keys[i] < high);
            }
            int64_t *own = totals[number - first_bracket], absent = count - (int64_t)n_present,
                    n_low = (int64_t)on_low - (low == (BITS)-1 ? absent : 0),
                    n_high = low == high ? 0 : (int64_t)on_high - (high == (BITS)-1 ? absent : 0);
            own[BIN_BELOW] += (int64_t)below - passed, own[BIN_LOW] += n_low, own[BIN_HIGH] += n_high;
            passed = (int64_t)below + n_low + n_high;
            EACH_FLAG(flags, count, i, (count_in_bracket(counter, number, keys[i]), passed++));
        }
    }
    for (int32_t number = first_bracket; number < end_bracket; number++)
        for (int bin = 0; bin < BIN_INSIDE; bin++)
            add_to_count(args->counts + args->brackets[number].first_bin + bin,
                         totals[number - first_bracket][bin], args->shared);
}

ALWAYS_INLINE void TYPED(count_element)(Counter *counter, const CountKeysArgs *args, int64_t i,
                                        int64_t entry) {
    if (!TYPED(present)(args->in.data, args->in.valid, i))
        return;
    BITS key = TYPED(key)(((const T *)args->in.data)[i]);
    int32_t number = args->brackets ? bracket_of_key(args, entry, key) : -1;
    if (number >= 0)
        count_in_bracket(counter, number, key);
    else if (!args->brackets)
        add_to_count(args->counts + bin_of_leading_bits(TAG, args->bits, entry, key), 1, args->shared);
}

ALWAYS_INLINE void TYPED(count_row)(Counter *counter, int64_t offset, const uint8_t *valid, int64_t entry) {
    const CountKeysArgs *args = counter->args;
    const T *data = (const T *)args->in.data + offset;
    int64_t length = args->grouping.lanes.length;
    if (!args->brackets) {
        TYPED(bin_row)(args, data, valid, length, args->counts + (entry << args->bits), args->shared);
        return;
    }
    int32_t first = args->first_brackets[entry], end = args->first_brackets[entry + 1];
    if (end - first > FEW_BRACKETS)
        for (int64_t i = 0; i < length; i++)
            TYPED(count_element)(counter, args, offset + i, entry);
    else if (first < end)
        TYPED(bracket_row)(counter, data, valid, length, first, end);
}

static void TYPED(count_keys)(Counter *counter) {
    const CountKeysArgs args = *counter->args; // a copy, which no store to the state can change
    const Lanes *lanes = &args.grouping.lanes;
    if (args.grouping.ids || lanes->inner > 1 || lanes->length < LONG_ROW) {
        EACH_GROUPED(&args.grouping, i, position, entry, TYPED(count_element)(counter, &args, i, entry));
        return;
    }
    for (int64_t lane = 0, offset = 0; lane < lanes->outer; lane++, offset += lanes->length)
        if (args.in.valid)
            TYPED(count_row)(counter, offset, args.in.valid + offset, index_at(&lanes->kept, lane));
        else
            TYPED(count_row)(counter, offset, NULL, index_at(&lanes->kept, lane));
}

#else

#include "kernels/cpu/cpu.h"

enum { LONG_ROW = 64, FEW_BRACKETS = 16 };

// Keys on their way to a log, so that threads seldom meet at its end.
typedef struct {
    const KeyLog *log;
    int count;
    uint64_t keys[BLOCK];
    int32_t tags[BLOCK];
} Pending;

static void flush(Pending *pending) {
    const KeyLog *log = pending->log;
    if (!pending->count)
        return;
    int64_t at = __atomic_fetch_add(log->count, pending->count, __ATOMIC_RELAXED),
            count = min64(pending->count, log->capacity - at);
    for (int64_t k = 0; k < count; k++)
        log->keys[at + k] = pending->keys[k], log->tags[at + k] = pending->tags[k];
    pending->count = 0;
}

ALWAYS_INLINE void log_key(Pending *pending, uint64_t key, int32_t tag) {
    pending->keys[pending->count] = key;
    pending->tags[pending->count] = tag;
    if (++pending->count == BLOCK)
        flush(pending);
}

typedef struct {
    const CountKeysArgs *args;
    Pending pending;
} Counter;

// NOLINTNEXTLINE(readability-non-const-parameter): the builtin writes through it
ALWAYS_INLINE void raise_to(uint64_t *greatest, uint64_t x) {
    for (uint64_t seen = __atomic_load_n(greatest, __ATOMIC_RELAXED);
         x > seen &&
         !__atomic_compare_exchange_n(greatest, &seen, x, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED);) {
    }
}

ALWAYS_INLINE void count_in_bracket(Counter *counter, int32_t number, uint64_t key) {
    const CountKeysArgs *args = counter->args;
    const Bracket *bracket = &args->brackets[number];
    int64_t bin = bin_in_bracket(bracket, key);
    add_to_count(args->counts + bin, 1, args->shared);
    if (bin < bracket->first_bin + BIN_INSIDE)
        return;
    if (bracket->keeps) {
        log_key(&counter->pending, key, number);
        return;
    }
    raise_to(args->extremes + 2 * (int64_t)number, ~key);
    raise_to(args->extremes + 2 * (int64_t)number + 1, key);
}

#define TEMPLATE "kernels/cpu/count_keys.c"
#include "kernels/cpu/each_type.h"

void CPU(count_keys)(const CountKeysArgs *args) {
    static void (*const count_keys[])(Counter *) = BY_TYPE(count_keys);
    Counter counter;
    counter.args = args;
    counter.pending.log = &args->log;
    counter.pending.count = 0;
    count_keys[args->in.type](&counter);
    flush(&counter.pending);
}

void CPU(sample)(const SampleArgs *args) {
    Pending pending;
    pending.log = &args->log;
    pending.count = 0;
    for (int64_t k = 0, count = ceil_div(lanes_elements(&args->grouping.lanes), args->stride); k < count;
         k++) {
        uint64_t key = 0;
        int64_t entry = sample_stretch(args, k, &key);
        if (entry != NO_GROUP)
            log_key(&pending, key, (int32_t)entry);
    }
    flush(&pending);
}

#endif
