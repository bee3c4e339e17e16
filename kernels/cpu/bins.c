#ifdef T

// Guesses every place in one vectorised loop, which leaves DOUBTFUL where an element is too near an edge.

#define GUESS_PLACES(Real, guess)                                                                            \
    do {                                                                                                     \
        Real origin = (Real)rule->origin, scale = (Real)rule->scale, margin = (Real)rule->margin;            \
        Real highest = (Real)(rule->n_thresholds + 0.5);                                                     \
        for (int64_t i = 0; i < count; i++) {                                                                \
            Real position = guess((Real)data[i], origin, scale, highest);                                    \
            int32_t place = (int32_t)position;                                                               \
            Real fraction = position - (Real)place;                                                          \
            int32_t doubt = (fraction <= margin) | (fraction >= 1 - margin);                                 \
            place = (place + (can_overflow & (data[i] >= overflow))) | -doubt;                               \
            places[i] = TYPED(present)(data, NULL, i) ? place : absent;                                      \
            doubts |= doubt;                                                                                 \
        }                                                                                                    \
    } while (0)

static void TYPED(find_places)(const BinRule *rule, const Column *column, int64_t first, int64_t count,
                               int32_t absent, int32_t *restrict places) {
    const T *data = (const T *)column->data + first;
    const uint8_t *valid = column->valid ? column->valid + first : NULL;
    T overflow = TYPED(from_scalar)(rule->overflow);
    int32_t can_overflow = rule->can_overflow, doubts = rule->method != BINS_LINEAR;
    if (doubts)
        memset(places, DOUBTFUL, (size_t)count * sizeof *places);
    else if (guesses_in_float(TAG))
        GUESS_PLACES(float, guess_float);
    else
        GUESS_PLACES(double, guess_double);
    for (int64_t i = 0; (valid || rule->method != BINS_LINEAR) && i < count; i++)
        places[i] = TYPED(present)(data, valid, i) ? places[i] : absent;
    enum { STRETCH = 32 };
    for (int64_t start = 0; doubts && start < count; start += STRETCH) {
        int64_t end = min64(count, start + STRETCH);
        int32_t any = 0;
        for (int64_t i = start; i < end; i++)
            any |= places[i];
        for (int64_t i = start; any < 0 && i < end; i++)
            if (places[i] == DOUBTFUL)
                places[i] = bin_place(rule, TAG, scalar_load(TAG, data, i));
    }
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
static bool TYPED(count_by_value)(const CountBinsArgs *args) {
    if (sizeof(T) > 2 || args->count > INT32_MAX)
        return false;
    const T *data = args->in.data;
    const uint8_t *valid = args->in.valid;
    BITS flip = TYPED(flip_bits)(true);
    int32_t low = (int32_t)TYPED(flipped)(TYPED(greatest)(data, valid, args->count, flip), flip);
    int32_t span = (int32_t)TYPED(greatest)(data, valid, args->count, 0) - low + 1;
    if (span < 1 || span >= TALLY_PLACES || args->count < 16 * (int64_t)span)
        return false;
    uint32_t totals[TALLY_PLACES];
    memset(totals, 0, (size_t)span * sizeof *totals);
    if (!valid && span * span < N_TABLES * TALLY_PLACES && args->count >= 32 * (int64_t)span * span)
        TYPED(count_pairs)(data, args->count, low, span, totals);
    else
        TYPED(count_singly)(data, valid, args->count, low, span, totals);
    for (int32_t offset = 0; offset < span; offset++)
        if (totals[offset])
            add_to_count(&args->counts[bin_place(&args->rule, TAG, scalar_int(low + offset))], totals[offset],
                         args->shared);
    return true;
}

#undef GUESS_PLACES
#else

#include "kernels/cpu/cpu.h"

enum { DOUBTFUL = -1, ABSENT = INT32_MAX };

// Counts places in a table that fits the L1 cache. Increments of one counter wait for each other, so
// where the data repeats itself, neighbouring elements count in separate tables.
enum { N_TABLES = 4, TALLY_PLACES = 4096 + 64 + 16 };
typedef struct {
    int n_tables;
    uint32_t counts[N_TABLES * TALLY_PLACES]; // a single table may take it all
} Tally;

// The place `absent` is the highest, and is not read back. `places` has room for a block.
static void tally_block(Tally *tally, bool is_first, int32_t *places, int64_t count, int32_t absent) {
    for (int64_t i = count; i < BLOCK; i++)
        places[i] = absent;
    if (is_first) {
        int repeats = 0;
        for (int i = 2; i < BLOCK; i++)
            repeats += (places[i] == places[i - 1]) | (places[i] == places[i - 2]);
        tally->n_tables = absent < 1024 || (absent < TALLY_PLACES && repeats > BLOCK / 32) ? N_TABLES : 1;
        for (int k = 0; k < tally->n_tables; k++)
            memset(tally->counts + k * TALLY_PLACES, 0, (size_t)(absent + 1) * sizeof(uint32_t));
    }
    uint32_t *table[N_TABLES];
    for (int k = 0; k < N_TABLES; k++)
        table[k] = tally->counts + k % tally->n_tables * TALLY_PLACES;
    for (int i = 0; i < BLOCK; i += 2 * N_TABLES)
        for (int k = 0; k < 2 * N_TABLES; k++)
            table[k % N_TABLES][(uint32_t)places[i + k]]++;
}

ALWAYS_INLINE uint32_t tally_of(const Tally *tally, int32_t place) {
    // NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): tally_block has cleared it
    uint32_t total = tally->counts[place];
    for (int k = 1; tally->n_tables > 1 && k < N_TABLES; k++)
        total += tally->counts[k * TALLY_PLACES + place];
    return total;
}

#define TEMPLATE "kernels/cpu/bins.c"
#include "kernels/cpu/each_type.h"

static void (*const find_places[])(const BinRule *, const Column *, int64_t, int64_t, int32_t,
                                   int32_t *) = BY_TYPE(find_places);

void CPU(bin)(const BinArgs *given) {
    const BinArgs args = *given; // a copy, which no store to `ids` can change
    int32_t places[BLOCK];
    for (int64_t first = 0; first < args.count; first += BLOCK) {
        int64_t count = min64(BLOCK, args.count - first);
        int32_t *restrict ids = args.ids + first;
        find_places[args.in.type](&given->rule, &given->in, first, count, ABSENT, places);
        if (args.is_first)
            memset(ids, 0, (size_t)count * sizeof *ids);
        for (int64_t i = 0; i < count; i++)
            ids[i] = id_with_place(&args, ids[i], places[i] == ABSENT ? NO_GROUP : places[i]);
    }
}

void CPU(count_bins)(const CountBinsArgs *args) {
    static bool (*const count_by_value[])(const CountBinsArgs *) = BY_TYPE(count_by_value);
    if (count_by_value[args->in.type](args))
        return;
    int32_t absent = args->rule.bins + 2; // one past the state
    bool in_tables = !args->shared && absent < TALLY_PLACES && args->count >= 4 * (int64_t)absent &&
                     args->count <= INT32_MAX;
    int32_t places[BLOCK];
    Tally tally;
    for (int64_t first = 0; first < args->count; first += BLOCK) {
        int64_t count = min64(BLOCK, args->count - first);
        find_places[args->in.type](&args->rule, &args->in, first, count, absent, places);
        if (in_tables)
            tally_block(&tally, first == 0, places, count, absent);
        for (int64_t i = 0; !in_tables && i < count; i++)
            if (places[i] != absent)
                add_to_count(&args->counts[places[i]], 1, args->shared);
    }
    int64_t *restrict counts = args->counts;
    for (int32_t place = 0; in_tables && place < absent; place++)
        counts[place] += tally_of(&tally, place);
}

#endif
