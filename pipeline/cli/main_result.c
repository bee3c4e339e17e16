// Any stage's main result, for a terminal: a line or a shaded map. Only samples are read, whatever its size.
#include "pipeline/cli/canvas.h"
#include "pipeline/cli/report.h"

enum { LINE_SAMPLES = 4096, CELL_SAMPLES = 4 }; // the latter along each side of a map's cell

// The k-th of `count` evenly spread positions below `length`, the first and the last included.
static int64_t spread(int64_t k, int64_t count, int64_t length) {
    return (int64_t)((int128)k * (length - 1) / max64(count - 1, 1));
}

// The values of an axis's scale at the positions, or else the positions. Gives the scale's name, or NULL.
static const char *place(Arena *arena, hid_t group, const Stored *array, int axis, const int64_t *positions,
                         int64_t count, double *places) {
    const char *name = stored_scale_name(arena, group, array, axis);
    if (name) {
        SCOPED_STORED Stored scale = stored_dataset(group, name);
        if (stored_sample(&scale, positions, count, places))
            return name;
    }
    for (int64_t k = 0; k < count; k++)
        places[k] = (double)positions[k];
    return NULL;
}

static void plot_line(Arena *arena, hid_t group, const Stored *array, const char *name) {
    int64_t length = array->shape.extent[0], count = min64(length, LINE_SAMPLES), positions[LINE_SAMPLES];
    double x[LINE_SAMPLES], y[LINE_SAMPLES];
    for (int64_t k = 0; k < count; k++)
        positions[k] = spread(k, count, length);
    const char *scale = place(arena, group, array, 0, positions, count, x);
    Canvas canvas;
    if (stored_sample(array, positions, count, y) && canvas_line(&canvas, x, y, count))
        canvas_print(&canvas, arena_format(arena, "%s by %s%s", name, scale ? scale : "index",
                                           count < length ? "; sampled" : ""));
}

// One of the positions that stand for a cell, along an axis of `length` that is drawn in `cells`.
static int64_t position_in_cell(int cell, int k, int cells, int64_t length) {
    int64_t first = (int64_t)((int128)cell * length / cells),
            end = (int64_t)((int128)(cell + 1) * length / cells);
    return first + (int64_t)((int128)(end - first) * (2 * k + 1) / 2 / CELL_SAMPLES);
}

// The mean of each cell's finite samples, in one row of the map; NaN if it has none.
static bool average_row(const Stored *array, int row, int width, double *means) {
    enum { PER_CELL = CELL_SAMPLES * CELL_SAMPLES };
    int64_t positions[CANVAS_WIDTH * PER_CELL], height = array->shape.extent[0],
                                                length = array->shape.extent[1];
    double values[CANVAS_WIDTH * PER_CELL];
    int count = width * PER_CELL;
    for (int k = 0; k < count; k++)
        positions[k] = position_in_cell(row, k % PER_CELL / CELL_SAMPLES, CANVAS_HEIGHT, height) * length +
                       position_in_cell(k / PER_CELL, k % CELL_SAMPLES, width, length);
    if (!stored_sample(array, positions, count, values))
        return false;
    for (int column = 0; column < width; column++) {
        double mean = 0;
        int taken = 0;
        for (int k = column * PER_CELL; k < (column + 1) * PER_CELL; k++)
            if (isfinite(values[k])) {
                taken++;
                mean += values[k] / taken - mean / taken; // their difference could overflow
            }
        means[column] = taken ? mean : NAN;
    }
    return true;
}

static const char *label_ends(Arena *arena, hid_t group, const Stored *array, int axis, double ends[2]) {
    const char *scale =
        place(arena, group, array, axis, (int64_t[]){0, array->shape.extent[axis] - 1}, 2, ends);
    return scale ? scale : arena_format(arena, "axis %d", axis);
}

// Only a cell with nothing finite is blank.
static void plot_map(Arena *arena, hid_t group, const Stored *array, const char *name) {
    int64_t length = array->shape.extent[1];
    Canvas canvas = {(int)(length > CANVAS_WIDTH ? CANVAS_WIDTH : CANVAS_WIDTH / length * length)};
    double cells[CANVAS_HEIGHT][CANVAS_WIDTH], lowest = INFINITY, highest = -INFINITY;
    for (int row = 0; row < CANVAS_HEIGHT; row++) {
        if (!average_row(array, row, canvas.width, cells[row]))
            return;
        for (int column = 0; column < canvas.width; column++)
            lowest = fmin(lowest, cells[row][column]), highest = fmax(highest, cells[row][column]);
    }
    if (lowest > highest)
        return;
    double half_range = fmax(highest / 2 - lowest / 2, 0x1p-1074);
    for (int row = 0; row < CANVAS_HEIGHT; row++)
        for (int column = 0; column < canvas.width; column++)
            if (!isnan(cells[row][column]))
                canvas.ink[row][column] =
                    (uint8_t)(INK_SHADE + fmin(N_SHADES - 1, (cells[row][column] / 2 - lowest / 2) /
                                                                 half_range * N_SHADES));
    const char *up = label_ends(arena, group, array, 0, canvas.y),
               *across = label_ends(arena, group, array, 1, canvas.x);
    bool is_sampled = array->shape.extent[0] > CANVAS_HEIGHT || length > CANVAS_WIDTH;
    canvas_print(&canvas, arena_format(arena, "%s: %s across, %s up; shades from %s to %s%s", name, across,
                                       up, canvas_label(lowest).text, canvas_label(highest).text,
                                       is_sampled ? "; sampled" : ""));
}

void print_main_result(Arena *arena, hid_t group) {
    const char *name = h5_text_attribute(arena, group, "signal");
    if (!name)
        return;
    SCOPED_STORED Stored array = stored_dataset(group, name);
    if (!array.is_numeric || shape_count(&array.shape) == 0)
        return;
    if (array.shape.rank == 1)
        plot_line(arena, group, &array, name);
    else if (array.shape.rank == 2)
        plot_map(arena, group, &array, name);
}
