#include "pipeline/cli/starter.h"

#include <string.h>

#include "pipeline/read/coordinates.h"
#include "stages/expr/syntax.h"

// A stage with more results than this is left as a comment, so that the starter fits a laptop.
static const int64_t MOST_RESULTS = 32 * MIB;
enum { MOST_RINGS = 100 };

const char *const stage_endings[] = {"",        "_max",    "_min",     "_histogram",   "_front",
                                     "_mean",   "_annual", "_monthly", "_daily",       "_area_mean",
                                     "_totals", "_radius", "_profile", "_climatology", "_anomaly",
                                     "_means",  "_best",   NULL};

static const char *number_text(Arena *arena, double number) {
    return arena_format(arena, "%s", scalar_text(scalar_real(number), TYPE_F64).text);
}

static const char *plus_text(Arena *arena, double number) {
    return arena_format(arena, "%c %s", number < 0 ? '-' : '+', number_text(arena, fabs(number)));
}

static const char *start_of_line(int64_t n_results) {
    return n_results > MOST_RESULTS ? "  # " : "  ";
}

// Fields in time and space. An input of `init` has no slice, so its axes are its source's.

static const GridAxis *named_coordinate(const Input *input, int axis) {
    const GridAxis *found = input_grid_axis(input, axis);
    const char *name = input->info.axis_names[axis];
    for (int a = 0; name && a < input->info.shape.rank; a++)
        if (a != axis && input->info.axis_names[a] && strcmp(input->info.axis_names[a], name) == 0)
            return NULL;
    return found && found->has_values && name && is_valid_name(name) ? found : NULL;
}

static bool read_time_units(const GridAxis *axis, TimeUnits *time) {
    return axis && time_units_parse(grid_meaning(axis).units, grid_meaning(axis).calendar, time) == STATUS_OK;
}

int time_axis(const Input *input) {
    for (int a = 0; a < input->info.shape.rank; a++)
        if (read_time_units(named_coordinate(input, a), &(TimeUnits){0}))
            return a;
    return -1;
}

// CF has "degrees_north", "degree_N", "degreesN" and the like.
static int degrees_axis(const Input *input, const char *direction) {
    for (int a = 0; a < input->info.shape.rank; a++) {
        const GridAxis *axis = named_coordinate(input, a);
        const char *units = axis ? grid_meaning(axis).units : NULL;
        if (!units || strncmp(units, "degree", 6) != 0)
            continue;
        units += 6 + strspn(units + 6, "s_");
        if (*units && strncasecmp(units, direction, strlen(units)) == 0)
            return a;
    }
    return -1;
}

typedef struct {
    Scalar least, greatest;
    bool rises, falls; // somewhere
} Span;

static Status widen(void *context, Scalar value) {
    Span *span = context;
    span->rises |= scalar_compare(value, span->least) == ORDER_GREATER;
    span->falls |= scalar_compare(value, span->greatest) == ORDER_LESS;
    if (!scalar_is_missing(value)) {
        span->least = scalar_compare(span->least, value) == ORDER_LESS ? span->least : value;
        span->greatest = scalar_compare(span->greatest, value) == ORDER_GREATER ? span->greatest : value;
    }
    return STATUS_OK;
}

// False if the axis, which may be -1, has no values to read.
static bool read_span(const Input *input, int axis, Span *span) {
    *span = (Span){scalar_real(NAN), scalar_real(NAN)};
    return axis >= 0 && named_coordinate(input, axis) &&
           input->info.shape.extent[axis] <= MAX_COORDINATE_LENGTH &&
           coordinate_visit(input, axis, 0, 1, input->info.shape.extent[axis], widen, span) == STATUS_OK &&
           !scalar_is_missing(span->least);
}

static void add_select_hint(const Input *input, Text *text) {
    int count = 0;
    for (int a = 0; a < input->info.shape.rank; a++) {
        Span span;
        if (input->info.shape.extent[a] < 2 || !read_span(input, a, &span) || (span.rises && span.falls))
            continue;
        const GridAxis *axis = input_grid_axis(input, a);
        if (time_units_recognised(grid_meaning(axis).units) && !read_time_units(axis, &(TimeUnits){0}))
            continue;
        text_format(text, "%s%s: [%s, %s]",
                    count++ ? ", " : "  # For a part of it, add and narrow `select: {",
                    input->info.axis_names[a], grid_value_text(axis, span.least).text,
                    grid_value_text(axis, span.greatest).text);
    }
    text_format(text, "%s", count ? "}`.\n" : "");
}

// Means over the longest period that the time spans twice, and that has several steps.
static void add_periods(const Offer *offer, int axis, Text *text) {
    static const struct {
        const char *every, *ending;
        double least_days;
    } periods[] = {{"year", "annual", 360}, {"month", "monthly", 28}, {"day", "daily", 1}};
    const InputInfo *info = &offer->input->info;
    const char *name = offer->name, *array = offer->array, *time = info->axis_names[axis];
    TimeUnits units;
    Span span;
    if (!read_time_units(input_grid_axis(offer->input, axis), &units) ||
        !read_span(offer->input, axis, &span) || !time_to_date(&units, span.least, &(DateTime){0}) ||
        !time_to_date(&units, span.greatest, &(DateTime){0}))
        return;
    int64_t steps = info->shape.extent[axis], cells = shape_count(&info->shape) / steps;
    double days =
               (scalar_to_real(span.greatest) - scalar_to_real(span.least)) * (double)units.unit_ns / DAY_NS,
           step_days = days / (double)(steps - 1);
    int k = 0;
    while (k < COUNT_OF(periods) && days < 1.5 * periods[k].least_days)
        k++;
    if (k == COUNT_OF(periods) || step_days >= periods[k].least_days)
        return;
    text_format(text, "%s%s_%s: {op: mean, input: %s, axis: %s, by: {value: %s.%s, every: %s}}\n",
                start_of_line(size_mul(cells, min64(steps, (int64_t)(days / periods[k].least_days) + 2))),
                name, periods[k].ending, array, time, array, time, periods[k].every);
    if (k > 0 || step_days > 31)
        return;
    text_format(text, "%s%s_climatology: {op: mean, input: %s, axis: %s, by: month(%s.%s)}\n",
                start_of_line(size_mul(cells, 12)), name, array, time, array, time);
    text_format(text, "  # %s_anomaly: {op: compute, input: %s - ungroup(%s_climatology), save: values}\n",
                name, array, name);
}

static void add_field_stages(const Offer *offer, Text *text) {
    const InputInfo *info = &offer->input->info;
    const int64_t *extent = info->shape.extent;
    int64_t count = shape_count(&info->shape);
    int time = time_axis(offer->input), lat = degrees_axis(offer->input, "north"),
        lon = degrees_axis(offer->input, "east");
    if (time >= 0 && extent[time] > 1) {
        text_format(text, "%s%s_mean: {op: mean, input: %s, axis: %s}\n", start_of_line(count / extent[time]),
                    offer->name, offer->array, info->axis_names[time]);
        add_periods(offer, time, text);
    }
    if (lat >= 0)
        text_format(text,
                    "%s%s_area_mean: {op: mean, input: %s, axis: [%s%s%s], weights: cos(radians(%s.%s))}\n",
                    start_of_line(count / extent[lat] / (lon < 0 ? 1 : extent[lon])), offer->name,
                    offer->array, info->axis_names[lat], lon < 0 ? "" : ", ",
                    lon < 0 ? "" : info->axis_names[lon], offer->array, info->axis_names[lat]);
}

// Stacks of frames.

// A cube is more likely a volume.
static bool is_stack(const Offer *offer) {
    const InputInfo *info = &offer->input->info;
    const int64_t *extent = info->shape.extent;
    return offer->is_main && !offer->candidate->table && info->shape.rank == 3 && shape_count(&info->shape) &&
           (offer->candidate->is_detector ||
            (extent[0] > 1 && is_image(extent[1], extent[2]) &&
             (extent[0] != extent[1] || extent[1] != extent[2]) && !info->axis_names[1] &&
             !info->axis_names[2] && time_axis(offer->input) < 0));
}

static void add_stack_stages(Arena *arena, const Offer *offer, Text *text) {
    const InputInfo *info = &offer->input->info;
    const char *name = offer->name;
    const double *beam = offer->candidate->beam_centre;
    int64_t frames = info->shape.extent[0], height = info->shape.extent[1], width = info->shape.extent[2],
            rings = clamp64(min64(height, width) / 2, 1, MOST_RINGS);
    text_format(text, "%s%s_mean: {op: mean, input: %s, axis: frame}\n", start_of_line(height * width), name,
                name);
    text_format(text, "  %s_totals: {op: sum, input: %s%s, axis: [y, x]}\n", name, name,
                type_size(info->type) == 8 && !type_is_float(info->type) ? " * 1.0" : "");
    text_format(text,
                "  %s_radius: {op: compute, input: \"sqrt((index(%s, y) %s)**2 + (index(%s, x) %s)**2)\"}"
                "   # from the %s\n",
                name, name, plus_text(arena, beam ? -beam[0] : (double)(1 - height) / 2), name,
                plus_text(arena, beam ? -beam[1] : (double)(1 - width) / 2),
                beam ? "beam" : "middle; put in the beam's centre");
    text_format(text, "%s%s_profile: {op: mean, input: %s, axis: [y, x], by: {value: %s_radius, bins: %d}}\n",
                start_of_line(size_mul(frames, rings)), name, name, name, (int)rings);
}

// An Eiger writes the highest value of an unsigned type where it has no good pixel.
static bool has_gap_value(const Offer *offer) {
    ElemType type = offer->input->info.type;
    return offer->candidate->is_detector && !type_is_float(type) && !type_is_signed_integer(type);
}

static Phrase gap_text(const Offer *offer) {
    return scalar_text(type_highest(offer->input->info.type), offer->input->info.type);
}

const char *starter_keys(Arena *arena, const Offer *offer) {
    return arena_format(arena, "%s%s%s", is_stack(offer) ? ", dims: [frame, y, x]" : "",
                        has_gap_value(offer) ? ", missing: " : "",
                        has_gap_value(offer) ? gap_text(offer).text : "");
}

void starter_hints(const Offer *offer, Text *text) {
    const Candidate *candidate = offer->candidate;
    if (candidate->codes)
        text_format(text, "  # ODIM radar codes: the stages apply their gain and offset%s.\n",
                    candidate->codes->n_markers ? ", and `missing` holds nodata and undetect" : "");
    if (has_gap_value(offer))
        text_format(text, "  # A detector's frames. `missing: %s` leaves out the gaps between its modules.\n",
                    gap_text(offer).text);
    else if (candidate->is_detector && type_is_signed_integer(offer->input->info.type))
        text_format(
            text,
            "  # A detector's frames. If it marks the gaps between its modules, add `missing: [-1, -2]`.\n");
    if (offer->is_main && !is_stack(offer))
        add_select_hint(offer->input, text);
}

static void add_common_stages(Arena *arena, const Offer *offer, Text *text) {
    const RadarCodes *codes = offer->candidate->codes;
    const Shape *shape = &offer->input->info.shape;
    const char *name = offer->name,
               *input = codes ? arena_format(arena, "%s * %s %s", number_text(arena, codes->gain),
                                             offer->array, plus_text(arena, codes->offset))
                              : offer->array;
    text_format(text, "  %s_max: {op: max, input: %s}\n", name, input);
    if (shape_count(shape) > 1)
        text_format(text,
                    "  %s_min: {op: min, input: %s}\n  %s_histogram: {op: histogram, input: %s, bins: 64}\n",
                    name, input, name, input);
    if (shape->rank == 2 && shape->extent[1] >= 2 && shape->extent[1] <= 12 &&
        shape->extent[0] > shape->extent[1] && !offer->input->info.axis_names[1])
        text_format(text, "  # %s_front: {op: skyline, input: %s, sense: min}\n", name, input);
}

void starter_stages(Arena *arena, const Offer *offer, Text *text) {
    const InputInfo *info = &offer->input->info;
    add_common_stages(arena, offer, text);
    if (!offer->is_main || offer->candidate->codes || shape_count(&info->shape) == 0)
        return;
    if (is_stack(offer))
        add_stack_stages(arena, offer, text);
    else
        add_field_stages(offer, text);
    int n_sources = offer->input->origin->files.count;
    if (info->shape.rank == 1 && n_sources > 1 && info->shape.extent[0] > n_sources &&
        time_axis(offer->input) < 0)
        text_format(text, "  %s_means: {op: mean, input: %s, by: source(%s)}   # one for each %s\n",
                    offer->name, offer->array, offer->array,
                    offer->input->origin->is_series ? "dataset" : "file");
}

void starter_table_stages(const char *table, const char *one, const char *other, Text *text) {
    text_format(text, "  # %s_front: {op: skyline, input: [%s, %s], sense: [min, min]}\n", table, one, other);
    text_format(text, "  # %s_best: {op: take, input: %s, at: %s_front.indices}\n", table, table, table);
}
