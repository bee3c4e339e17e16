#include "kernels/cpu/changes.h"

// Finds the least and the greatest magnitude that is present and not zero, as bits. NaNs and infinities are
// rare, so only they take a second look. NOLINTBEGIN(bugprone-macro-parentheses): Bits is a type
#define DEFINE_SURVEY(name, Bits, FRACTION_BITS)                                                             \
    static void name(Side *restrict side, int64_t count) {                                                   \
        const Bits *data = side->data, unsigned_bits = (Bits)-1 >> 1,                                        \
                   infinity = unsigned_bits >> FRACTION_BITS << FRACTION_BITS;                               \
        uint8_t *present = side->counted[NUMBER_PRESENT], any = 0;                                           \
        Bits least = (Bits)-1, most = 0;                                                                     \
        for (int64_t i = 0; !side->has_gaps && i < count; i++) {                                             \
            Bits x = data[i] & unsigned_bits;                                                                \
            least = x - 1 < least ? x - 1 : least, most = x > most ? x : most;                               \
        }                                                                                                    \
        for (int64_t i = 0, again = side->has_gaps |= most >= infinity; again && i < count; i++) {           \
            Bits x = data[i] & unsigned_bits;                                                                \
            uint8_t is_present = present[i] & (x <= infinity);                                               \
            present[i] = is_present;                                                                         \
            side->counted[NUMBER_PLUS_INFINITY][i] = is_present & (data[i] == infinity);                     \
            side->counted[NUMBER_MINUS_INFINITY][i] = is_present & (data[i] == (infinity | ~unsigned_bits)); \
            any |= is_present & (x == infinity);                                                             \
        }                                                                                                    \
        most = side->has_gaps ? 0 : most;                                                                    \
        for (int64_t i = 0; side->has_gaps && i < count; i++) {                                              \
            Bits x = data[i] & unsigned_bits & (0 - (Bits)present[i]);                                       \
            x = x < infinity ? x : 0;                                                                        \
            least = x - 1 < least ? x - 1 : least, most = x > most ? x : most;                               \
        }                                                                                                    \
        side->has_infinities = any;                                                                          \
        side->lowest = most ? max64((int64_t)((least + 1) >> FRACTION_BITS) - 1, 0) : INT32_MAX;             \
        side->highest = most ? max64((int64_t)(most >> FRACTION_BITS) - 1, 0) + FRACTION_BITS : INT32_MIN;   \
    }
// NOLINTEND(bugprone-macro-parentheses)
DEFINE_SURVEY(survey_floats, uint32_t, 23)
DEFINE_SURVEY(survey_doubles, uint64_t, 52)

// Integers get their terms at once.
static void survey_integers(Side *restrict side, ElemType type, int64_t count) {
    uint64_t all = 0;
    CPU(widen)(&(Operand){type, side->data}, count, side->sign);
    for (int64_t i = 0; side->has_gaps && i < count; i++)
        side->sign[i] &= -(int64_t)side->counted[NUMBER_PRESENT][i];
    for (int64_t i = 0; i < count; i++) {
        Term term = term_of_integer(side->sign[i], type != TYPE_U64);
        all |= side->magnitude[i] = term.magnitude;
        side->position[i] = 0, side->sign[i] = term.sign;
    }
    side->lowest = all ? 0 : INT32_MAX, side->highest = all ? 63 - __builtin_clzll(all) : INT32_MIN;
    side->has_terms = true;
}

static void load_side(const RunningArgs *args, const Column *column, int64_t at, int64_t count, Side *side) {
    side->data = (const char *)column->data + at * type_size(column->type);
    side->has_gaps = column->valid && memchr(column->valid + at, 0, (size_t)count);
    side->has_infinities = side->has_terms = false;
    if (side->has_gaps)
        memcpy(side->counted[NUMBER_PRESENT], column->valid + at, (size_t)count);
    else
        memset(side->counted[NUMBER_PRESENT], 1, (size_t)count);
    if (type_is_float(column->type))
        (column->type == TYPE_F32 ? survey_floats : survey_doubles)(side, count);
    else if (args->variant != RUNNING_COUNT)
        survey_integers(side, column->type, count);
}

void CPU(changes_load)(Changes *changes, int64_t in_at, int64_t leaving_at, int64_t count) {
    const RunningArgs *args = changes->args;
    changes->count = count;
    changes->n_sides = args->leaving.data ? 2 : 1;
    load_side(args, &args->in, in_at, count, &changes->sides[0]);
    if (args->leaving.data)
        load_side(args, &args->leaving, leaving_at, count, &changes->sides[1]);
}

ALWAYS_INLINE void set_term(Side *side, int64_t i, Term term) {
    side->magnitude[i] = term.magnitude, side->position[i] = term.position, side->sign[i] = term.sign;
}

static void load_terms(Side *restrict side, ElemType type, int64_t count) {
    const uint32_t *restrict floats = side->data;
    const uint64_t *restrict doubles = side->data;
    int64_t highest = side->highest - (type == TYPE_F32 ? 23 : 52);
    for (int64_t i = 0; type == TYPE_F32 && i < count; i++)
        set_term(side, i, term_of_real(floats[i], 23, 8));
    for (int64_t i = 0; type == TYPE_F64 && i < count; i++)
        set_term(side, i, term_of_real(doubles[i], 52, 11));
    for (int64_t i = 0; side->has_gaps && i < count; i++)
        side->magnitude[i] &=
            side->position[i] > highest ? 0 : 0 - (uint64_t)side->counted[NUMBER_PRESENT][i];
    side->has_terms = true;
}

static bool touches(const RunningArgs *args, const Side *side, int number, int place) {
    int64_t low = DIGIT_BITS * (int64_t)place, high = low + DIGIT_BITS - 1;
    if (number < NUMBER_SUM)
        return place == 0 && (number == NUMBER_PRESENT ? counts_present(args) : side->has_infinities);
    return number == NUMBER_SUM ? side->lowest <= high && side->highest >= low
                                : 2 * side->lowest <= high && 2 * side->highest + 1 >= low;
}

// `negates` is -1 or 0.
static void add_digits(const Side *side, int number, int place, bool is_wide, int64_t negates, int64_t count,
                       int64_t *restrict changes) {
    for (int64_t i = 0; number < NUMBER_SUM && i < count; i++)
        changes[i] += (side->counted[number][i] ^ negates) - negates;
    for (int64_t i = 0; number == NUMBER_SUM && i < count; i++)
        changes[i] += digit_of((Term){side->magnitude[i], side->position[i], side->sign[i] ^ negates}, place);
    for (int64_t i = 0; number == NUMBER_SQUARES && i < count; i++) {
        Term square = term_squared((Term){side->magnitude[i], side->position[i]}, 0);
        changes[i] += digit_of((Term){square.magnitude, square.position, negates}, place);
    }
    for (int64_t i = 0; number == NUMBER_SQUARES && is_wide && i < count; i++) {
        Term square = term_squared((Term){side->magnitude[i], side->position[i]}, 1);
        changes[i] += digit_of((Term){square.magnitude, square.position, negates}, place);
    }
}

bool CPU(changes_of_digit)(Changes *changes, int number, int digit, int64_t *out) {
    const RunningArgs *args = changes->args;
    Side *sides = changes->sides;
    int place = digit - args->digits.first[number];
    int64_t count = changes->count;
    bool any = false;
    if (number == NUMBER_PRESENT && changes->n_sides == 2 && !sides[0].has_gaps && !sides[1].has_gaps)
        return false;
    for (int s = 0; s < changes->n_sides; s++) {
        if (!touches(args, &sides[s], number, place))
            continue;
        if (number >= NUMBER_SUM && !sides[s].has_terms)
            load_terms(&sides[s], args->in.type, count);
        if (!any)
            memset(out, 0, (size_t)count * sizeof *out);
        add_digits(&sides[s], number, place, type_size(args->in.type) == 8, -s, count, out);
        any = true;
    }
    return any;
}

// Of one side's elements, in units of 1 / `scale`.
ALWAYS_INLINE int64_t whole_at(const Side *side, bool is_real, bool has_gaps, double scale, int64_t i) {
    if (!is_real)
        return ((int64_t)side->magnitude[i] ^ side->sign[i]) - side->sign[i];
    double x = ((const float *)side->data)[i];
    x = !has_gaps || side->counted[NUMBER_PRESENT][i] ? x : 0;
    return word_of_real((!has_gaps || fabs(x) < INFINITY ? x : 0) * scale);
}

ALWAYS_INLINE void write_wholes(const Changes *changes, bool is_real, bool has_gaps, double scale,
                                int64_t *restrict out) {
    const Side *in = &changes->sides[0], *leaving = &changes->sides[1];
    int64_t count = changes->count;
    for (int64_t i = 0; changes->n_sides == 1 && i < count; i++)
        out[i] = whole_at(in, is_real, has_gaps, scale, i);
    for (int64_t i = 0; changes->n_sides == 2 && i < count; i++)
        out[i] = whole_at(in, is_real, has_gaps, scale, i) - whole_at(leaving, is_real, has_gaps, scale, i);
}

void CPU(changes_of_sum)(const Changes *changes, int64_t lowest, int64_t *out) {
    double scale = ldexp(1, -(int)lowest - changes->args->digits.exponent);
    if (changes->args->in.type != TYPE_F32)
        write_wholes(changes, false, false, 1, out);
    else if (changes->sides[0].has_gaps || changes->sides[changes->n_sides - 1].has_gaps)
        write_wholes(changes, true, true, scale, out);
    else
        write_wholes(changes, true, false, scale, out);
}
