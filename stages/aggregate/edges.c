#include "stages/aggregate/edges.h"

#include <float.h>

#include "kernels/math.h"

double round_outward(Scalar end, bool upward) {
    Scalar rounded = end;
    (void)(upward ? type_ceiling : type_floor)(TYPE_F64, end, false, &rounded); // false only for NaN
    return rounded.f;
}

// numpy.linspace(low, high, bins + 1)[i], operation for operation.
static double linspace_at(double low, double high, int32_t bins, int32_t i) {
    if (isinf(high - low))
        return 2 * linspace_at(low / 2, high / 2, bins, i);
    double step = (high - low) / bins;
    return (step == 0 ? (double)i / bins * (high - low) : i * step) + low;
}

// Says whether the edges increase, and stops early if not. `edges` may be NULL.
static bool space_evenly(const Range *range, double low, double high, bool force, double *edges) {
    double from = range->is_log ? math_log10(low) : low, to = range->is_log ? math_log10(high) : high,
           previous = -INFINITY;
    for (int32_t i = 0; i <= range->bins; i++) {
        double edge = linspace_at(from, to, range->bins, i);
        edge = i == 0 ? low : i == range->bins ? high : range->is_log ? math_power(10, edge) : edge;
        if (!(edge > previous) && !force)
            return false;
        previous = edge > previous ? edge + 0.0 : nextafter(previous, INFINITY);
        if (edges)
            edges[i] = previous;
    }
    return true;
}

static bool is_usable(const Range *range, double end) {
    return isfinite(end) && (!range->is_log || end > 0);
}

Status range_check(const Range *range) {
    double low = round_outward(range->ends[0], false), high = round_outward(range->ends[1], true);
    for (int k = 0; k < 2; k++)
        if (range->is_constant[k] && !is_usable(range, k ? high : low))
            return FAIL(STATUS_CONFIG, "the ends of the range must be finite%s, and one is %s",
                        range->is_log ? " and, with log spacing, positive" : "",
                        scalar_text(range->ends[k], TYPE_F64).text);
    if (range->is_constant[0] && range->is_constant[1] && !space_evenly(range, low, high, false, NULL))
        return FAIL(STATUS_CONFIG, "the edges of %d bins from %s to %s do not strictly increase%s",
                    range->bins, scalar_text(range->ends[0], TYPE_F64).text,
                    scalar_text(range->ends[1], TYPE_F64).text,
                    low < high ? "; use fewer bins or a wider range" : "");
    return STATUS_OK;
}

void range_make_edges(const Range *range, double *edges) {
    double low = round_outward(range->ends[0], false), high = round_outward(range->ends[1], true);
    bool low_usable = is_usable(range, low), high_usable = is_usable(range, high);
    if (!low_usable && !high_usable)
        low = range->is_log, high = range->is_log ? 10 : 1;
    else if (!high_usable || (low_usable && high < low && !range->is_constant[1]))
        high = low;
    else if (!low_usable || high < low)
        low = high;

    double floor = range->is_log ? DBL_TRUE_MIN : -DBL_MAX, step = range->is_log ? 2 : 0.5;
    // Subnormal log edges can collide however wide the range is; they are then pushed apart.
    while (!space_evenly(range, low, high, low == floor && high == DBL_MAX, edges)) {
        low = fmax(floor, range->is_log ? low / step : low - step);
        high = fmin(DBL_MAX, range->is_log ? high * step : high + step);
        step *= 2;
    }
}
