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
            slots[i] = (slot + (can_overflow & (data[i] >= overflow))) | -doubt;                             \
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
    for (int64_t i = 0; (valid || type_is_float(TAG)) && i < count; i++)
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

#undef GUESS_SLOTS
#else

#include "kernels/cpu/sum.h"

enum { DOUBTFUL = -1 };

#define TEMPLATE "kernels/cpu/histogram.c"
#include "kernels/cpu/each_type.h"

// Increments of one counter wait for each other, and real data repeats itself. So neighbouring
// elements count in separate small tables while those fit the cache.
enum { N_TABLES = 4, TABLE_SLOTS = 4096 + 64 + 16 };
typedef uint16_t Tables[N_TABLES][TABLE_SLOTS];

static void flush_tables(const HistogramArgs *args, Tables tables, int32_t n_slots) {
    int64_t *restrict counts = args->counts;
    for (int32_t slot = 0; slot < n_slots; slot++)
        counts[slot] += tables[0][slot] + tables[1][slot] + tables[2][slot] + tables[3][slot];
}

static void clear_tables(Tables tables, int32_t n_slots) {
    for (int k = 0; k < N_TABLES; k++)
        memset(tables[k], 0, (size_t)(n_slots + 1) * sizeof tables[k][0]);
}

void CPU(histogram)(const HistogramArgs *args) {
    static void (*const find_slots[])(const BinRule *, const Column *, int64_t, int64_t, int32_t, int32_t *) =
        BY_TYPE(find_slots);
    static void (*const add_weights[])(const HistogramArgs *, int64_t, int64_t, const int32_t *, int32_t) =
        BY_TYPE(add_weights);
    enum { FLUSH_EVERY = 256 * BLOCK }; // half of what would overflow a table
    const BinRule *rules = args->rules;
    int32_t absent =
        args->y.data ? rules[0].bins * rules[1].bins + 1 : rules[0].bins + 2; // one past the state
    bool in_tables =
        !args->weights.data && !args->shared && absent < TABLE_SLOTS && args->count >= 4 * (int64_t)absent;
    int32_t slots[BLOCK], y_slots[BLOCK];
    Tables tables;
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
            if (first % FLUSH_EVERY == 0)
                clear_tables(tables, absent);
            for (int64_t i = count; i < BLOCK; i++)
                slots[i] = absent;
            for (int i = 0; i < BLOCK; i += N_TABLES)
                for (int k = 0; k < N_TABLES; k++)
                    tables[k][slots[i + k]]++;
            if ((first + BLOCK) % FLUSH_EVERY == 0 || first + count == args->count)
                flush_tables(args, tables, absent);
        } else {
            for (int64_t i = 0; i < count; i++)
                if (slots[i] != absent)
                    add_to(&args->counts[slots[i]], 1, args->shared);
        }
    }
}

#endif
