// Goes through a block of elements once for each digit that is in use, so that all but the running sum itself
// vectorises. Where a block's sums span few enough bits, one word stands for all their digits.
#include "kernels/cpu/changes.h"
#include "kernels/cpu/runs.h"

enum { SIZE = RUNNING_BLOCK };

// Adjacent elements of a tile: `lanes` outer positions, each with `rows` of `columns` from `column` on. If
// there are several, they are whole lanes.
typedef struct {
    int64_t at, count, lanes, row, rows, column, columns;
} Block;

// What is known of a number at each element of a block.
typedef struct {
    int64_t wrapped[SIZE];
    double high[SIZE], low[SIZE], doubt[SIZE];
    bool is_zero;
    bool is_rounded; // `high` is the number rounded, and `low` and `doubt` are not set
} Number;

// Steps through the first `length` rows of each lane, strip by strip. Start with a zeroed Block.
static bool block_next(const Lanes *lanes, int64_t length, Block *block) {
    int64_t inner = lanes->inner, lane_elements = lanes->length * inner, outer = 0;
    if (block->count) {
        outer = block->at / lane_elements;
        block->row += block->rows;
    }
    if (block->count && block->row == length) {
        block->row = 0;
        block->column = (block->column + block->columns) % inner;
        outer += block->column ? 0 : block->lanes;
    }
    block->columns = min64(SIZE, inner - block->column);
    block->rows = min64(max64(SIZE / inner, 1), length - block->row);
    block->lanes = clamp64(SIZE / lane_elements, 1, lanes->outer - outer);
    block->at = outer * lane_elements + block->row * inner + block->column;
    block->count = block->lanes * block->rows * block->columns;
    return outer < lanes->outer;
}

// A digit's totals for the block's columns. They are cleared when they are first needed.
static int64_t *totals_of(const RunningArgs *args, int digit, const Block *block) {
    int64_t inner = args->part.lanes.inner, *totals = args->totals + digit * inner;
    if (!args->changed[digit])
        memset(totals, 0, (size_t)inner * sizeof *totals);
    args->changed[digit] = true;
    return totals + block->column;
}

// Of a window, only the tile's last rows stay, and only what leaves in its first rows was there before.
void CPU(running_summarize)(const RunningArgs *args) {
    const Lanes *lanes = &args->part.lanes;
    int64_t length = args->leaving.data ? min64(args->window, lanes->length) : lanes->length, change[SIZE];
    Changes changes;
    changes.args = args;
    memset(args->changed, 0, (size_t)args->digits.first[N_NUMBERS]);
    memset(args->held, 0, (size_t)args->digits.first[N_NUMBERS]);
    for (Block block = {0}; !args->part.ends_lanes && block_next(lanes, length, &block);) {
        CPU(changes_load)
        (&changes, block.at + (lanes->length - length) * lanes->inner, block.at, block.count);
        for (int digit = 0, number = 0; digit < args->digits.first[N_NUMBERS]; digit++) {
            while (digit == args->digits.first[number + 1])
                number++;
            if (!CPU(changes_of_digit)(&changes, number, digit, change))
                continue;
            int64_t *restrict totals = totals_of(args, digit, &block), sum = 0, columns = block.columns;
            for (int64_t i = 0; columns == 1 && i < block.count; i++)
                sum += change[i];
            totals[0] += sum;
            for (int64_t row = 0; columns > 1 && row < block.rows; row++)
                for (int64_t c = 0; c < columns; c++)
                    totals[c] += change[row * columns + c];
        }
    }
}

void CPU(running_advance)(const RunningArgs *args) {
    const LanePart *part = &args->part;
    int n_digits = args->digits.first[N_NUMBERS];
    int64_t up[PAGE_LANES], continues = -(int64_t)!starts_lanes(part);
    memcpy(args->held, args->carry_has, (size_t)n_digits);
    for (Run run = {0}; run_next(&part->lanes, false, &run);) {
        int64_t any_up = 0, count = run.count;
        memset(up, 0, (size_t)count * sizeof *up);
        for (int digit = 0; digit < n_digits; digit++) {
            if (!args->changed[digit] && !args->held[digit] && !any_up)
                continue;
            int64_t *restrict totals = args->totals + digit * part->lanes.inner + run.offset;
            int32_t *restrict carry = args->carry + digit * part->width + run.state;
            if (!args->changed[digit])
                memset(totals, 0, (size_t)count * sizeof *totals);
            args->carry_has[digit] = true;
            any_up = 0;
            for (int64_t c = 0; c < count; c++) {
                int64_t start = carry[c] & continues;
                any_up |= up[c] = keep_digit(start + totals[c] + up[c], carry + c);
                totals[c] = start;
            }
        }
    }
}

// Turns changes into running sums, from `now` on, and leaves the last there. `now` is NULL for several lanes.
static void run_through(const Block *block, int64_t *restrict now, int64_t *restrict digits) {
    int64_t columns = block->columns, rows = block->rows;
    for (int64_t lane = 0; lane < block->lanes; lane++, digits += rows * columns) {
        for (int64_t c = 0; now && c < columns; c++)
            digits[c] += now[c];
        if (columns == 1) {
#pragma GCC unroll 8
            for (int64_t i = 0, sum = 0; i < rows; i++)
                digits[i] = sum += digits[i];
        }
        for (int64_t row = 1; columns > 1 && row < rows; row++)
            for (int64_t c = 0; c < columns; c++)
                digits[row * columns + c] += digits[(row - 1) * columns + c];
        if (now)
            memcpy(now, digits + (rows - 1) * columns, (size_t)columns * sizeof *now);
    }
}

// Writes a digit's value at each element. False if all are 0.
static bool find_digit(Changes *changes, const Block *block, int number, int digit, int64_t *out) {
    const RunningArgs *args = changes->args;
    bool is_changed = CPU(changes_of_digit)(changes, number, digit, out);
    if (!is_changed && !args->changed[digit])
        return false;
    int64_t *now = block->lanes > 1 ? NULL : totals_of(args, digit, block), any = 0;
    if (is_changed) {
        run_through(block, now, out);
        return true;
    }
    for (int64_t c = 0; now && c < block->columns; c++)
        any |= now[c];
    for (int64_t i = 0, count = block->count; any && block->columns == 1 && i < count; i++)
        out[i] = any;
    for (int64_t row = 0; any && block->columns > 1 && row < block->rows; row++)
        memcpy(out + row * block->columns, now, (size_t)block->columns * sizeof *out);
    return any;
}

ALWAYS_INLINE NearSum near_at(const Number *number, int64_t i) {
    return (NearSum){number->high[i], number->low[i], number->doubt[i]};
}

ALWAYS_INLINE void set_near(Number *number, int64_t i, NearSum sum) {
    number->high[i] = sum.high, number->low[i] = sum.low, number->doubt[i] = sum.doubt;
}

static void add_to_pairs(Number *restrict number, const int64_t *restrict digits, double unit,
                         int64_t count) {
    uint64_t spread = 0;
    for (int64_t i = 0; i < count; i++)
        spread |= (uint64_t)digits[i] + ((uint64_t)1 << 51);
    bool is_short = spread >> 52 == 0;
    if (number->is_zero && is_short && unit > 0 && unit < 0x1p960) {
        for (int64_t i = 0; i < count; i++)
            set_near(number, i, (NearSum){real_of_short(digits[i]) * unit});
        return;
    }
    for (int64_t i = 0; number->is_zero && i < count; i++)
        set_near(number, i, (NearSum){0});
    for (int64_t i = 0; is_short && i < count; i++)
        set_near(number, i, near_plus_short(near_at(number, i), digits[i], unit));
    for (int64_t i = 0; !is_short && i < count; i++)
        set_near(number, i, near_plus(near_at(number, i), digits[i], unit));
}

static void add_to_wrapped(Number *restrict number, const int64_t *restrict digits, int place,
                           int64_t count) {
    for (int64_t i = 0; number->is_zero && i < count; i++)
        number->wrapped[i] = wrapped_plus(0, digits[i], place);
    for (int64_t i = 0; !number->is_zero && i < count; i++)
        number->wrapped[i] = wrapped_plus(number->wrapped[i], digits[i], place);
}

static void write_integers(const RunningArgs *args, const Block *block, const Number *const *numbers) {
    const int64_t *present = numbers[NUMBER_PRESENT]->wrapped;
    const Number *sum = numbers[args->variant == RUNNING_COUNT ? NUMBER_PRESENT : NUMBER_SUM];
    int64_t count = block->count, least = args->min_count, *restrict values = args->values;
    uint8_t *restrict valid = args->valid;
    for (int64_t i = 0, at = block->at; values && i < count; i++)
        values[at + i] = present[i] >= least ? sum->wrapped[i] : INT64_MIN;
    for (int64_t i = 0, at = block->at; valid && i < count; i++)
        valid[at + i] = present[i] >= least;
    int64_t may_overflow = 0;
    for (int64_t i = 0; args->check.flag && i < count; i++)
        may_overflow |= fabs(sum->high[i]) > 0x1p62;
    for (int64_t i = 0; may_overflow && i < count; i++)
        if (present[i] >= least && !fits_int64(sum->wrapped[i], sum->high[i]) &&
            block->row + i / block->columns % block->rows >= args->first_checked)
            check_fail(args->check, 0);
}

__attribute__((flatten)) static void find_variances(const RunningArgs *args, const Number *const *numbers,
                                                    int64_t count, double *restrict values) {
    const int64_t *present = numbers[NUMBER_PRESENT]->wrapped, ddof = args->ddof;
    const Number *sum = numbers[NUMBER_SUM], *squares = numbers[NUMBER_SQUARES];
    bool takes_root = args->variant == RUNNING_DEVIATION;
    for (int64_t i = 0; !takes_root && i < count; i++)
        values[i] = near_variance(near_at(sum, i), near_at(squares, i), real_of_short(present[i]),
                                  real_of_short(present[i] - ddof), false);
    for (int64_t i = 0; takes_root && i < count; i++)
        values[i] = near_variance(near_at(sum, i), near_at(squares, i), real_of_short(present[i]),
                                  real_of_short(present[i] - ddof), true);
}

// Gives whether any is unresolved.
ALWAYS_INLINE bool write_reals(const RunningArgs *args, int variant, const Number *const *numbers,
                               int64_t count, double *restrict values) {
    const int64_t *present = numbers[NUMBER_PRESENT]->wrapped, *plus = numbers[NUMBER_PLUS_INFINITY]->wrapped,
                  *minus = numbers[NUMBER_MINUS_INFINITY]->wrapped;
    const Number *sum = numbers[NUMBER_SUM];
    int64_t least = args->min_count, unresolved = 0;
    if (sum->is_rounded && numbers[NUMBER_PLUS_INFINITY]->is_zero &&
        numbers[NUMBER_MINUS_INFINITY]->is_zero) {
        for (int64_t i = 0; i < count; i++)
            values[i] = running_value(variant, sum->high[i], present[i], least, 0, 0);
        return false;
    }
    if (sum->is_rounded)
        memcpy(values, sum->high, (size_t)count * sizeof *values);
    else if (variant >= RUNNING_VARIANCE)
        find_variances(args, numbers, count, values);
    else
        for (int64_t i = 0; i < count; i++)
            values[i] = near_rounded(near_at(sum, i));
    for (int64_t i = 0; i < count; i++) {
        values[i] = running_value(variant, values[i], present[i], least, plus[i], minus[i]);
        unresolved |= is_unresolved(values[i]);
    }
    return unresolved;
}

static void write_values(const RunningArgs *args, const Block *block, const Number *const *numbers,
                         const uint8_t *used, int n_used) {
    double *values = (double *)args->values + block->at;
    int variant = args->variant;
    int64_t count = block->count;
    bool is_open = variant == RUNNING_SUM    ? write_reals(args, RUNNING_SUM, numbers, count, values)
                   : variant == RUNNING_MEAN ? write_reals(args, RUNNING_MEAN, numbers, count, values)
                                             : write_reals(args, RUNNING_VARIANCE, numbers, count, values);
    for (int64_t i = 0; is_open && i < count; i++) {
        int64_t present = numbers[NUMBER_PRESENT]->wrapped[i];
        if (is_unresolved(values[i]))
            values[i] = running_value(variant,
                                      exact_from_digits(args, args->partial + i, SIZE, used, n_used, present,
                                                        variant >= RUNNING_VARIANCE),
                                      present, 0, 0, 0);
    }
}

// The lowest bit that any of the block's sums has, if they all fit one word from there on; or else -1.
static int64_t place_word(const Changes *changes, const Block *block) {
    const RunningArgs *args = changes->args;
    const int *first = args->digits.first + NUMBER_SUM;
    int64_t lowest = type_is_float(args->in.type) ? INT16_MAX : 0, highest = INT16_MIN;
    for (const Side *side = changes->sides; side < changes->sides + changes->n_sides; side++) {
        lowest = min64(lowest, side->lowest);
        highest = max64(highest, side->highest + __builtin_ctz(2 * SIZE));
    }
    for (int digit = first[0]; block->lanes == 1 && digit < first[1]; digit++) {
        const int64_t *now = args->totals + digit * args->part.lanes.inner + block->column;
        int64_t all = 0, place = DIGIT_BITS * (int64_t)(digit - first[0]);
        for (int64_t c = 0; args->changed[digit] && c < block->columns; c++)
            all |= now[c] < 0 ? -now[c] : now[c];
        lowest = all ? min64(lowest, place + __builtin_ctzll((uint64_t)all)) : lowest;
        highest = all ? max64(highest, place + 63 - __builtin_clzll((uint64_t)all)) : highest;
    }
    // The changes, and each of up to four digits, stay below twice the highest bit.
    return highest < lowest ? 0 : highest + 4 - lowest <= 63 ? lowest : -1;
}

// Does what find_digit does for all digits of the sum, if one word of some unit can.
static bool sum_in_one_word(const Changes *changes, const Block *block, int64_t *restrict sums,
                            double *unit) {
    const RunningArgs *args = changes->args;
    bool may_fit =
        (args->variant == RUNNING_SUM || args->variant == RUNNING_MEAN) && args->in.type != TYPE_F64;
    int64_t lowest = may_fit ? place_word(changes, block) : -1, words[SIZE], columns = block->columns;
    if (lowest < 0)
        return false;
    int first = args->digits.first[NUMBER_SUM],
        end = block->lanes > 1 ? first : args->digits.first[NUMBER_SQUARES];
    memset(words, 0, (size_t)columns * sizeof *words);
    for (int digit = first; digit < end; digit++) {
        int64_t up = DIGIT_BITS * (int64_t)(digit - first) - lowest;
        if (!args->changed[digit] || up <= -64 || up >= 64)
            continue;
        const int64_t *now = totals_of(args, digit, block);
        for (int64_t c = 0; c < columns; c++)
            words[c] += up < 0 ? now[c] >> -up : (int64_t)((uint64_t)now[c] << up);
    }
    CPU(changes_of_sum)(changes, lowest, sums);
    run_through(block, block->lanes > 1 ? NULL : words, sums);
    for (int digit = first; digit < end; digit++) {
        int64_t up = DIGIT_BITS * (int64_t)(digit - first) - lowest;
        if (!args->changed[digit] && (up <= -DIGIT_BITS || up >= 64))
            continue;
        int64_t *restrict now = totals_of(args, digit, block);
        for (int64_t c = 0; c < columns; c++) {
            Term term = term_of_integer(words[c], true);
            now[c] = digit_of((Term){term.magnitude, lowest, term.sign}, digit - first);
        }
    }
    *unit = ldexp(1, (int)lowest + args->digits.exponent);
    return true;
}

// How many elements the window holds, if that is the same all through the block and none is infinite; or 0.
static int64_t steady_count(const Changes *changes, const Block *block) {
    const RunningArgs *args = changes->args;
    const int *first = args->digits.first;
    if (changes->n_sides < 2 || changes->sides[0].has_gaps || changes->sides[1].has_gaps ||
        block->lanes > 1 || block->columns > 1)
        return 0;
    int64_t counts[NUMBER_SUM] = {0};
    for (int k = 0; k < NUMBER_SUM; k++)
        for (int digit = first[k]; digit < first[k + 1]; digit++)
            if (args->changed[digit])
                counts[k] = wrapped_plus(counts[k], *totals_of(args, digit, block), digit - first[k]);
    return counts[NUMBER_PLUS_INFINITY] || counts[NUMBER_MINUS_INFINITY] ? 0 : counts[NUMBER_PRESENT];
}

// A division is slow. One correction of the product with the reciprocal gives the same bits, since a quotient
// by so short a divisor is never near a tie.
static void write_steady_means(const int64_t *restrict sums, double unit, double present, int64_t count,
                               double *restrict values) {
    for (int64_t i = 0; i < count; i++) {
        double sum = real_of_word(sums[i]) * unit;
#ifdef FP_FAST_FMA
        double near = sum * (1 / present);
        values[i] = fma(fma(-near, present, sum), 1 / present, near);
#else
        values[i] = sum / present;
#endif
    }
}

static void apply_block(Changes *changes, const Block *block) {
    static const Number zero = {.is_zero = true};
    const RunningArgs *args = changes->args;
    const DigitPlan *plan = &args->digits;
    Number own[N_NUMBERS];
    const Number *numbers[N_NUMBERS];
    uint8_t used[MOST_DIGITS];
    int n_used = 0;
    Number *sum = &own[NUMBER_SUM];
    double unit = 0;
    bool is_word = sum_in_one_word(changes, block, sum->wrapped, &unit);
    int64_t present =
        is_word && args->variant == RUNNING_MEAN && args->values ? steady_count(changes, block) : 0;
    if (present >= max64(args->min_count, 1) && present <= UINT32_MAX) {
        write_steady_means(sum->wrapped, unit, (double)present, block->count,
                           (double *)args->values + block->at);
        return;
    }
    for (int64_t i = 0, count = block->count; is_word && i < count; i++)
        sum->high[i] = real_of_word(sum->wrapped[i]) * unit;
    for (int k = 0; k < N_NUMBERS; k++) {
        own[k].is_rounded = k == NUMBER_SUM && is_word;
        own[k].is_zero = !own[k].is_rounded;
        for (int digit = plan->first[k + 1] - 1; !own[k].is_rounded && digit >= plan->first[k]; digit--) {
            int64_t *digits = args->partial + (int64_t)digit * SIZE;
            if (!find_digit(changes, block, k, digit, digits))
                continue;
            used[n_used++] = (uint8_t)digit;
            if (k >= NUMBER_SUM)
                add_to_pairs(&own[k], digits, digit_unit(plan, digit), block->count);
            if (k < NUMBER_SUM || gives_integers(args))
                add_to_wrapped(&own[k], digits, digit - plan->first[k], block->count);
            own[k].is_zero = false;
        }
        numbers[k] = own[k].is_zero ? &zero : &own[k];
    }
    if (gives_integers(args))
        write_integers(args, block, numbers);
    else if (args->values)
        write_values(args, block, numbers, used, n_used);
}

// From here on, `changed` says which digits have totals, and those follow the blocks.
void CPU(running_apply)(const RunningArgs *args) {
    const Lanes *lanes = &args->part.lanes;
    int n_digits = args->digits.first[N_NUMBERS];
    Changes changes;
    changes.args = args;
    for (int digit = 0; digit < n_digits; digit++)
        args->changed[digit] |= args->held[digit];
    for (Block block = {0}; block_next(lanes, lanes->length, &block);) {
        if (block.row == 0 && block.column == 0 && starts_lanes(&args->part))
            memset(args->changed, 0, (size_t)n_digits);
        CPU(changes_load)(&changes, block.at, block.at, block.count);
        apply_block(&changes, &block);
    }
}
