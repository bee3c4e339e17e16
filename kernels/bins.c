#include "kernels/bins.h"

static double guess(const BinRule *rule, Scalar x) {
    double highest = rule->n_thresholds + 0.5;
    if (guesses_in_float(rule->type))
        return guess_float((float)scalar_to_real(x), (float)rule->origin, (float)rule->scale, (float)highest);
    return guess_double(scalar_to_real(x), rule->origin, rule->scale, highest);
}

// How far the guess strays across an edge. The guess is monotonic, so the two elements beside each
// edge bound it for all. Negative if it never does.
static double measure_margin(const BinRule *rule) {
    double margin = -1;
    for (int32_t i = 0; i < rule->n_thresholds && margin < 0.25; i++) {
        Scalar threshold = scalar_load(rule->type, rule->thresholds, i), before;
        double short_by = i + 1 - guess(rule, threshold);
        if (short_by > 0)
            margin = fmax(margin, short_by);
        if (type_floor(rule->type, threshold, true, &before) && guess(rule, before) >= i + 1)
            margin = fmax(margin, guess(rule, before) - (i + 1));
    }
    return margin;
}

static bool try_linear(const double *edges, BinRule *rule) {
    double width = (edges[rule->bins] - edges[0]) / rule->bins;
    double limit = guesses_in_float(rule->type) ? 1e37 : 1e307;
    if (!(fabs(edges[0]) + width < limit && 1 / width < limit) ||
        (guesses_in_float(rule->type) && rule->bins > 1 << 20))
        return false;
    rule->method = BINS_LINEAR;
    rule->scale = 1 / width;
    // Integers often sit right on an edge. Moving the guess up a little can make it right for all.
    static const double nudges[] = {0x1p-12, 0x1p-9, 0x1p-6, 0x1p-3, 0};
    bool may_nudge = !type_is_float(rule->type) && rule->bins <= 1 << 16;
    for (int i = may_nudge ? 0 : COUNT_OF(nudges) - 1; i < COUNT_OF(nudges); i++) {
        rule->origin = edges[0] - width - nudges[i] * fmin(width, 1);
        rule->margin = measure_margin(rule);
        if (rule->margin < 0)
            return true;
    }
    rule->margin += 0x1p-20; // so that rounding it to float, or taking it from 1, cannot shrink it
    return rule->margin < 0.25;
}

static void make_cells(const double *edges, int32_t *cells, BinRule *rule) {
    double low = edges[0], high = edges[rule->bins];
    rule->cells = cells;
    rule->n_cells = bin_cell_count(rule->bins);
    rule->origin = isfinite(low) ? low : 0;
    if (low > 0 && edges[rule->bins / 2] - low < 0.25 * (high - low)) {
        rule->method = BINS_CELLS_BY_BITS;
        while ((scalar_real(high).i - scalar_real(low).i) >> rule->shift >= rule->n_cells)
            rule->shift++;
    } else {
        rule->method = BINS_CELLS_LINEAR;
        rule->scale = rule->n_cells / (high - low);
        if (!(rule->scale > 0 && isfinite(rule->scale)))
            rule->scale = 1;
    }
    int32_t cell = 0;
    for (int32_t i = 0; i < rule->n_thresholds; i++)
        for (int32_t own = bin_cell(rule, scalar_to_real(scalar_load(rule->type, rule->thresholds, i)));
             cell <= own; cell++)
            cells[cell] = i;
    for (; cell <= rule->n_cells; cell++)
        cells[cell] = rule->n_thresholds;
}

void bin_rule_make(ElemType type, const double *edges, int32_t bins, void *thresholds, int32_t *cells,
                   BinRule *rule) {
    *rule = (BinRule){.type = type, .bins = bins, .thresholds = thresholds};
    Scalar threshold;
    while (rule->n_thresholds < bins &&
           type_ceiling(type, scalar_real(edges[rule->n_thresholds]), false, &threshold))
        scalar_store(type, thresholds, rule->n_thresholds++, threshold);
    rule->can_overflow = type_ceiling(type, scalar_real(edges[bins]), true, &rule->overflow);
    if (!try_linear(edges, rule))
        make_cells(edges, cells, rule);
}
