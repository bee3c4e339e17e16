// Histograms, scans and fronts, for a terminal. Long scans and fronts are sampled.
#include <stdlib.h>
#include <string.h>

#include "pipeline/cli/canvas.h"
#include "pipeline/cli/report.h"
#include "stages/stage.h"

enum { MOST_SAMPLES = 4096, N_DIGITS = 10, N_LETTERS = 26 };

static bool is_array(const Stored *array, int rank) {
    return array->is_numeric && array->shape.rank == rank && shape_count(&array->shape) > 0;
}

// Evenly spread rows of `width` elements, the first and the last included. Gives how many; 0 on failure.
static int64_t sample_column(const Stored *array, int64_t width, int64_t column, double *values) {
    int64_t rows = shape_count(&array->shape) / width, count = min64(rows, MOST_SAMPLES),
            positions[MOST_SAMPLES];
    for (int64_t k = 0; k < count; k++)
        positions[k] = (int64_t)((int128)k * (rows - 1) / max64(count - 1, 1)) * width + column;
    return count && stored_sample(array, positions, count, values) ? count : 0;
}

// Also tells whether the bins are all of one width.
static bool read_ends(hid_t group, const char *name, double ends[2], bool *is_even) {
    SCOPED_STORED Stored edges = stored_dataset(group, name);
    if (!is_array(&edges, 1) || edges.shape.extent[0] < 2)
        return false;
    int64_t bins = edges.shape.extent[0] - 1;
    double found[3];
    if (!stored_sample(&edges, (int64_t[]){0, 1, bins}, 3, found))
        return false;
    ends[0] = found[0], ends[1] = found[2];
    *is_even &= fabs((found[1] - found[0]) * (double)bins / (found[2] - found[0]) - 1) < 1e-3;
    return true;
}

// Each cell gets the mean of the bins that it covers, so that none stands out for having one bin more.
static bool average_bins(const Stored *counts, int width, int height,
                         double cells[CANVAS_HEIGHT][CANVAS_WIDTH]) {
    int64_t across = counts->shape.extent[0], up = shape_count(&counts->shape) / across;
    double taken[CANVAS_HEIGHT][CANVAS_WIDTH] = {{0}};
    Slabs slabs = {counts};
    while (slabs_next(&slabs))
        for (int64_t k = 0; k < slabs.count; k++) {
            int64_t i = (slabs.first + k) / up, j = (slabs.first + k) % up;
            double count = scalar_to_real(scalar_load(counts->type, slabs.buffer, k));
            for (int64_t row = j * height / up; row < max64(j * height / up + 1, (j + 1) * height / up);
                 row++)
                for (int64_t column = i * width / across;
                     column < max64(i * width / across + 1, (i + 1) * width / across); column++)
                    cells[row][column] +=
                        ((isfinite(count) ? count : 0) - cells[row][column]) / ++taken[row][column];
        }
    free(slabs.buffer);
    return !slabs.has_failed;
}

// False unless the counts have one or two axes, all of them bins.
static bool plot_histogram(hid_t group) {
    SCOPED_STORED Stored counts = stored_dataset(group, "counts");
    bool is_flat = is_array(&counts, 1), is_even = true;
    Canvas canvas = {0};
    double cells[CANVAS_HEIGHT][CANVAS_WIDTH] = {{0}}, lowest = 0, highest = 0;
    if (is_flat ? !read_ends(group, "edges", canvas.x, &is_even)
                : !is_array(&counts, 2) || !read_ends(group, "edges_0", canvas.x, &is_even) ||
                      !read_ends(group, "edges_1", canvas.y, &is_even))
        return false;
    int64_t bins = counts.shape.extent[0];
    canvas.width = (int)(bins > CANVAS_WIDTH ? CANVAS_WIDTH : CANVAS_WIDTH / bins * bins);
    if (!average_bins(&counts, canvas.width, is_flat ? 1 : CANVAS_HEIGHT, cells))
        return false;
    for (int row = 0; row < CANVAS_HEIGHT; row++)
        for (int column = 0; column < canvas.width; column++)
            lowest = fmin(lowest, cells[row][column]), highest = fmax(highest, cells[row][column]);
    for (int row = 0; row < (is_flat ? 1 : CANVAS_HEIGHT) && highest > lowest; row++)
        for (int column = 0; column < canvas.width; column++) {
            double share = (cells[row][column] - lowest) / (highest - lowest);
            if (is_flat)
                canvas_bar(&canvas, column, share);
            else if (share > 0)
                canvas.ink[row][column] = (uint8_t)(INK_SHADE + fmin(N_SHADES - 1, sqrt(share) * N_SHADES));
        }
    if (is_flat)
        canvas.y[0] = lowest, canvas.y[1] = highest;
    canvas_print(&canvas, phrase("%s%s", is_flat ? "counts per bin" : "x across, y up; darker is more",
                                 is_even ? "" : "; uneven bins are drawn equally wide")
                              .text);
    return true;
}

static void plot_records(hid_t group) {
    SCOPED_STORED Stored indices = stored_dataset(group, "record_indices");
    SCOPED_STORED Stored values = stored_dataset(group, "record_values");
    double x[MOST_SAMPLES], y[MOST_SAMPLES];
    Canvas canvas;
    if (is_array(&indices, 1) && is_array(&values, 1) &&
        canvas_scatter(&canvas, x, y,
                       min64(sample_column(&indices, 1, 0, x), sample_column(&values, 1, 0, y))))
        canvas_print(&canvas, "records by flat index");
}

static void plot_scan(hid_t group, bool is_min) {
    SCOPED_STORED Stored values = stored_dataset(group, "values");
    if (!values.is_numeric || values.shape.rank == 0) {
        plot_records(group);
        return;
    }
    double x[MOST_SAMPLES], y[MOST_SAMPLES], blank = scalar_to_real(type_fill_value(values.type, is_min));
    int64_t count = sample_column(&values, 1, 0, y);
    for (int64_t k = 0; k < count; k++) {
        x[k] = floor((double)k * (double)(shape_count(&values.shape) - 1) / (double)max64(count - 1, 1));
        y[k] = y[k] == blank && blank != 0 ? NAN : y[k];
    }
    Canvas canvas;
    if (canvas_scatter(&canvas, x, y, count))
        canvas_print(&canvas, values.shape.rank == 1 ? "values by index" : "values by flat index");
}

// False unless the dataset has a value for each of `rows`.
static bool sample_rows(hid_t group, const char *name, int64_t rows, double *values) {
    SCOPED_STORED Stored array = stored_dataset(group, name);
    return is_array(&array, 1) && array.shape.extent[0] == rows && sample_column(&array, 1, 0, values);
}

// Puts a group's key or bin before *label, and leaves in *position its place among the keys before that one.
static void prefix_key(Arena *arena, hid_t group, const char *suffix, int64_t *position, const char **label) {
    SCOPED_STORED Stored keys = stored_dataset(group, phrase("keys%s", suffix).text);
    SCOPED_STORED Stored edges = stored_dataset(group, phrase("key_edges%s", suffix).text);
    int is_bin = !is_array(&keys, 1);
    const Stored *array = is_bin ? &edges : &keys;
    if (!is_array(array, 1) || array->shape.extent[0] == is_bin)
        return;
    int64_t count = array->shape.extent[0] - is_bin, at = *position % count;
    double ends[2];
    if (!stored_sample(array, (int64_t[]){at, at + is_bin}, 2, ends))
        return;
    *position /= count;
    *label = arena_format(arena, "%s%s%s%s%s", canvas_label(ends[0]).text, is_bin ? " to " : "",
                          is_bin ? canvas_label(ends[1]).text : "", **label ? ", " : "", *label);
}

static const char *label_group(Arena *arena, hid_t group, int64_t position) {
    const char *label = "";
    for (int k = MAX_KEYS - 1; k >= 0; k--)
        prefix_key(arena, group, phrase("_%d", k).text, &position, &label);
    prefix_key(arena, group, "", &position, &label);
    return label;
}

// The first groups that have rows get a letter each, a capital on their first front. Gives the legend.
static const char *mark_groups(Arena *arena, hid_t group, const double *groups, const double *ranks,
                               int64_t count, char *marks) {
    const char *legend = "";
    double last = -1;
    memset(marks, '~', (size_t)count);
    for (int letter = 0;; letter++) {
        double next = 0x1p31;
        for (int64_t i = 0; i < count; i++)
            next = groups[i] > last ? fmin(next, groups[i]) : next;
        if (next == 0x1p31)
            return legend;
        if (letter == N_LETTERS)
            return arena_format(arena, "%s; ~: other groups", legend);
        for (int64_t i = 0; i < count; i++)
            if (groups[i] == next)
                marks[i] = (char)((ranks[i] > 0 ? 'a' : 'A') + letter);
        legend =
            arena_format(arena, "%s; %c: %s", legend, 'A' + letter, label_group(arena, group, (int64_t)next));
        last = next;
    }
}

// Gives the legend, or NULL if the front has neither groups nor ranks.
static const char *mark_rows(Arena *arena, hid_t group, int64_t rows, char *marks) {
    int64_t count = min64(rows, MOST_SAMPLES);
    double ranks[MOST_SAMPLES] = {0}, groups[MOST_SAMPLES], highest = 0;
    bool is_ranked = sample_rows(group, "rank", rows, ranks);
    for (int64_t i = 0; i < count; i++)
        highest = fmax(highest, ranks[i]);
    if (sample_rows(group, "group", rows, groups))
        return arena_format(arena, "%s%s", mark_groups(arena, group, groups, ranks, count, marks),
                            highest > 0 ? "; lower case: later fronts" : "");
    if (!is_ranked)
        return NULL;
    double step = floor(highest / N_DIGITS) + 1;
    for (int64_t i = 0; i < count; i++)
        marks[i] = (char)('0' + fmin(N_DIGITS - 1, fmax(0, ranks[i] / step)));
    return step > 1 ? arena_format(arena, "; digits: rank // %s", canvas_label(step).text) : "; digits: rank";
}

// A plot for each pair of columns. False unless there are two or three.
static bool plot_front(Arena *arena, hid_t group) {
    SCOPED_STORED Stored points = stored_dataset(group, "points");
    if (!is_array(&points, 2) || points.shape.extent[1] < 2 || points.shape.extent[1] > 3)
        return false;
    int columns = (int)points.shape.extent[1];
    char marks[MOST_SAMPLES] = {0};
    const char *legend = mark_rows(arena, group, points.shape.extent[0], marks);
    for (int up = 1; up < columns; up++)
        for (int across = 0; across < up; across++) {
            double x[MOST_SAMPLES], y[MOST_SAMPLES];
            int64_t count =
                min64(sample_column(&points, columns, across, x), sample_column(&points, columns, up, y));
            Canvas canvas;
            if (!canvas_scatter(&canvas, x, y, count))
                continue;
            for (int64_t i = 0; legend && i < count; i++)
                canvas_mark(&canvas, x[i], y[i], marks[i]);
            canvas_print(&canvas, arena_format(arena, "column %d across, column %d up%s%s", across, up,
                                               count < points.shape.extent[0] ? "; sampled" : "",
                                               legend ? legend : ""));
        }
    return true;
}

void print_plot(Arena *arena, hid_t group, const char *op) {
    if (strncmp(op, "prefix-", strlen("prefix-")) == 0)
        plot_scan(group, strcmp(op, "prefix-min") == 0);
    else if (!(strcmp(op, "histogram") == 0 && plot_histogram(group)) &&
             !((strcmp(op, "quantile") == 0 || strcmp(op, "median") == 0) && print_quantiles(arena, group)) &&
             !(strcmp(op, "top") == 0 && print_top(arena, group)) &&
             !(strcmp(op, "skyline") == 0 && plot_front(arena, group)))
        print_main_result(arena, group);
}
