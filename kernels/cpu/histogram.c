#ifdef T

// Guesses every slot in one vectorised loop, which leaves DOUBTFUL where an element is too near an edge.

#define GUESS_SLOTS(Real, guess)                                                                             \
    do {                                                                                                     \
        Real origin = (Real)rule->origin, scale = (Real)rule->scale, margin = (Real)rule->margin;            \
        Real highest = (Real)(rule->n_thresholds + 0.5);                                                     \
        for (int64_t i = 0; i < count; i++) {                                                                \
            Real position = guess((Real)data[i], origin, scale, highest);                                    \
            int32_t slot = (int32_t)position;                                                                \
            Real fraction = position - (Real)slot;                                                           \
            int32_t doubt = (fraction <= margin) | (fraction >= 1 - margin);                                 \
            slot = (slot + (can_overflow & (data[i] >= overflow))) | -doubt;                                 \
            slots[i] = TYPED(present)(data, NULL, i) ? slot : absent;                                        \
            doubts |= doubt;                                                                                 \
        }                                                                                                    \
    } while (0)

static void TYPED(find_slots)(const BinRule *rule, const Column *column, int64_t first, int64_t count,
                              int32_t absent, int32_t *restrict slots) {
    const T *data = (const T *)column->data + first;
    const uint8_t *valid = column->valid ? column->valid + first : NULL;
    T overflow = TYPED(from_scalar)(rule->overflow);
    int32_t can_overflow = rule->can_overflow, doubts = rule->method != BINS_LINEAR;
    if (doubts)
        memset(slots, DOUBTFUL, (size_t)count * sizeof *slots);
    else if (guesses_in_float(TAG))
        GUESS_SLOTS(float, guess_float);
    else
        GUESS_SLOTS(double, guess_double);
    for (int64_t i = 0; (valid || rule->method != BINS_LINEAR) && i < count; i++)
        slots[i] = TYPED(present)(data, valid, i) ? slots[i] : absent;
    enum { STRETCH = 32 };
    for (int64_t start = 0; doubts && start < count; start += STRETCH) {
        int64_t end = min64(count, start + STRETCH);
        int32_t any = 0;
        for (int64_t i = start; i < end; i++)
            any |= slots[i];
        for (int64_t i = start; any < 0 && i < end; i++)
            if (slots[i] == DOUBTFUL)
                slots[i] = bin_slot(rule, TAG, scalar_load(TAG, data, i));
    }
}

static void TYPED(add_weights)(const HistogramArgs *args, int64_t first, int64_t count, const int32_t *slots,
                               int32_t absent) {
    for (int64_t i = 0; i < count; i++)
        if (slots[i] != absent)
            add_to_planes(&args->sums, slots[i], scalar_load(TAG, args->weights.data, first + i),
                          args->shared);
}

// Counts the two halves of the data side by side, with one increment for each pair of values.
static void TYPED(count_pairs)(const T *data, int64_t count, int32_t low, int32_t span, uint32_t *totals) {
    int32_t pairs[BLOCK], half = (int32_t)(count / 2);
    Tally tally;
    for (int32_t first = 0; first < half; first += BLOCK) {
        int32_t length = (int32_t)min64(BLOCK, half - first);
        const T *a = data + first, *b = a + half;
        for (int32_t i = 0; i < length; i++)
            pairs[i] = (uint16_t)((uint16_t)((int32_t)a[i] - low) * (uint16_t)span +
                                  (uint16_t)((int32_t)b[i] - low));
        tally_block(&tally, first == 0, pairs, length, span * span);
    }
    for (int32_t a = 0; a < span; a++)
        for (int32_t b = 0; b < span; b++) {
            totals[a] += tally_of(&tally, a * span + b);
            totals[b] += tally_of(&tally, a * span + b);
        }
    totals[(int32_t)data[count - 1] - low] += count % 2;
}

static void TYPED(count_singly)(const T *data, const uint8_t *valid, int64_t count, int32_t low, int32_t span,
                                uint32_t *totals) {
    int32_t offsets[BLOCK];
    Tally tally;
    for (int64_t first = 0; first < count; first += BLOCK) {
        int64_t length = min64(BLOCK, count - first);
        for (int64_t i = 0; i < length; i++)
            offsets[i] = (int32_t)data[first + i] - low;
        for (int64_t i = 0; valid && i < length; i++)
            offsets[i] = valid[first + i] ? offsets[i] : span;
        tally_block(&tally, first == 0, offsets, length, span);
    }
    for (int32_t offset = 0; offset < span; offset++)
        totals[offset] = tally_of(&tally, offset);
}

// Narrow integers mostly span few values: count those, and bin each once. False if these span too many.
static bool TYPED(count_by_value)(const HistogramArgs *args) {
    if (sizeof(T) > 2 || args->count > INT32_MAX)
        return false;
    const T *data = args->x.data;
    const uint8_t *valid = args->x.valid;
    BITS flip = TYPED(flip_bits)(true);
    int32_t low = (int32_t)TYPED(flipped)(TYPED(greatest)(data, valid, args->count, flip), flip);
    int32_t span = (int32_t)TYPED(greatest)(data, valid, args->count, 0) - low + 1;
    if (span < 1 || span >= TALLY_SLOTS || args->count < 16 * (int64_t)span)
        return false;
    uint32_t totals[TALLY_SLOTS];
    memset(totals, 0, (size_t)span * sizeof *totals);
    if (!valid && span * span < N_TABLES * TALLY_SLOTS && args->count >= 32 * (int64_t)span * span)
        TYPED(count_pairs)(data, args->count, low, span, totals);
    else
        TYPED(count_singly)(data, valid, args->count, low, span, totals);
    for (int32_t offset = 0; offset < span; offset++)
        if (totals[offset])
            add_to(&args->counts[bin_slot(&args->rules[0], TAG, scalar_int(low + offset))], totals[offset],
                   args->shared);
    return true;
}

#undef GUESS_SLOTS
#else

#include "kernels/cpu/sum.h"

enum { DOUBTFUL = -1 };

// Counts slots in a table that fits the L1 cache. Increments of one counter wait for each other, so
// where the data repeats itself, neighbouring elements count in separate tables.
enum { N_TABLES = 4, TALLY_SLOTS = 4096 + 64 + 16 };
typedef struct {
    int n_tables;
    uint32_t counts[N_TABLES * TALLY_SLOTS]; // a single table may take it all
} Tally;

// The slot `absent` is the highest, and is not read back. `slots` has room for a block.
static void tally_block(Tally *tally, bool is_first, int32_t *slots, int64_t count, int32_t absent) {
    for (int64_t i = count; i < BLOCK; i++)
        slots[i] = absent;
    if (is_first) {
        int repeats = 0;
        for (int i = 2; i < BLOCK; i++)
            repeats += (slots[i] == slots[i - 1]) | (slots[i] == slots[i - 2]);
        tally->n_tables = absent < 1024 || (absent < TALLY_SLOTS && repeats > BLOCK / 32) ? N_TABLES : 1;
        for (int k = 0; k < tally->n_tables; k++)
            memset(tally->counts + k * TALLY_SLOTS, 0, (size_t)(absent + 1) * sizeof(uint32_t));
    }
    uint32_t *table[N_TABLES];
    for (int k = 0; k < N_TABLES; k++)
        table[k] = tally->counts + k % tally->n_tables * TALLY_SLOTS;
    for (int i = 0; i < BLOCK; i += 2 * N_TABLES)
        for (int k = 0; k < 2 * N_TABLES; k++)
            table[k % N_TABLES][(uint32_t)slots[i + k]]++;
}

ALWAYS_INLINE uint32_t tally_of(const Tally *tally, int32_t slot) {
    // NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): tally_block has cleared it
    uint32_t total = tally->counts[slot];
    for (int k = 1; tally->n_tables > 1 && k < N_TABLES; k++)
        total += tally->counts[k * TALLY_SLOTS + slot];
    return total;
}

#define TEMPLATE "kernels/cpu/histogram.c"
#include "kernels/cpu/each_type.h"

void CPU(histogram)(const HistogramArgs *args) {
    static void (*const find_slots[])(const BinRule *, const Column *, int64_t, int64_t, int32_t, int32_t *) =
        BY_TYPE(find_slots);
    static void (*const add_weights[])(const HistogramArgs *, int64_t, int64_t, const int32_t *, int32_t) =
        BY_TYPE(add_weights);
    static bool (*const count_by_value[])(const HistogramArgs *) = BY_TYPE(count_by_value);
    if (!args->y.data && !args->weights.data && count_by_value[args->x.type](args))
        return;
    const BinRule *rules = args->rules;
    int32_t absent =
        args->y.data ? rules[0].bins * rules[1].bins + 1 : rules[0].bins + 2; // one past the state
    bool in_tables = !args->weights.data && !args->shared && absent < TALLY_SLOTS &&
                     args->count >= 4 * (int64_t)absent && args->count <= INT32_MAX;
    int32_t slots[BLOCK], y_slots[BLOCK];
    Tally tally;
    for (int64_t first = 0; first < args->count; first += BLOCK) {
        int64_t count = min64(BLOCK, args->count - first);
        find_slots[args->x.type](&rules[0], &args->x, first, count, absent, slots);
        if (args->y.data) {
            find_slots[args->y.type](&rules[1], &args->y, first, count, 0, y_slots);
            for (int64_t i = 0; i < count; i++)
                if (args->x.valid && !args->x.valid[first + i])
                    slots[i] = absent;
                else
                    slots[i] = cell_of_slots(rules, slots[i], y_slots[i]);
        }
        if (args->weights.data) {
            add_weights[args->weights.type](args, first, count, slots, absent);
        } else if (in_tables) {
            tally_block(&tally, first == 0, slots, count, absent);
        } else {
            for (int64_t i = 0; i < count; i++)
                if (slots[i] != absent)
                    add_to(&args->counts[slots[i]], 1, args->shared);
        }
    }
    int64_t *restrict counts = args->counts;
    for (int32_t slot = 0; in_tables && slot < absent; slot++)
        counts[slot] += tally_of(&tally, slot);
}

#endif
