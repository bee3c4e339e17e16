// Histograms, scans and two-column fronts, for a terminal. Long scans and fronts are sampled.
#include <stdlib.h>
#include <string.h>

#include "pipeline/cli/canvas.h"
#include "pipeline/cli/report.h"

enum { MOST_SAMPLES = 4096 };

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

// False unless the front has two columns.
static bool plot_front(hid_t group) {
    SCOPED_STORED Stored points = stored_dataset(group, "points");
    double x[MOST_SAMPLES], y[MOST_SAMPLES];
    Canvas canvas;
    if (!is_array(&points, 2) || points.shape.extent[1] != 2)
        return false;
    if (canvas_scatter(&canvas, x, y,
                       min64(sample_column(&points, 2, 0, x), sample_column(&points, 2, 1, y))))
        canvas_print(&canvas, "column 0 across, column 1 up");
    return true;
}

void print_plot(Arena *arena, hid_t group, const char *op) {
    if (strncmp(op, "prefix-", strlen("prefix-")) == 0)
        plot_scan(group, strcmp(op, "prefix-min") == 0);
    else if (!(strcmp(op, "histogram") == 0 && plot_histogram(group)) &&
             !(strcmp(op, "skyline") == 0 && plot_front(group)))
        print_main_result(arena, group);
}
