// Quantiles and the top few, for a terminal. A single lane runs down the page, and several get a line each.
#include <string.h>

#include "pipeline/cli/report.h"

enum { MOST_ROWS = 12, MOST_COLUMNS = 7, TOP_ROWS = 10, TOP_COLUMNS = 3 };

typedef struct {
    int rows, columns; // with those of the headings
    const char *cells[1 + MOST_ROWS][1 + MOST_COLUMNS];
} TextTable;

static void print_table(const TextTable *table) {
    int widths[1 + MOST_COLUMNS] = {0};
    for (int row = 0; row < table->rows; row++)
        for (int column = 0; column < table->columns; column++)
            widths[column] = (int)max64(widths[column], (int64_t)strlen(table->cells[row][column]));
    for (int row = 0; row < table->rows; row++) {
        printf("  ");
        for (int column = 0; column < table->columns; column++)
            print_safely(stdout, "  %*s", widths[column], table->cells[row][column]);
        printf("\n");
    }
}

static const char *element_text(Arena *arena, const Stored *array, int64_t position) {
    return arena_format(arena, "%s", scalar_text(stored_element(array, position), array->type).text);
}

// What the entries of one axis are: the values of its scale, or else their positions.
static const char *label(Arena *arena, hid_t group, const Stored *array, int axis, int64_t position) {
    const char *name = stored_scale_name(arena, group, array, axis);
    if (!name)
        return position < 0 ? arena_format(arena, "axis %d", axis)
                            : arena_format(arena, "%lld", (long long)position);
    SCOPED_STORED Stored scale = stored_dataset(group, name);
    return position < 0 ? name : element_text(arena, &scale, position);
}

static bool is_tabular(const Stored *array) {
    return array->is_numeric && (array->shape.rank == 1 || array->shape.rank == 2) &&
           shape_count(&array->shape) > 0;
}

// Starts a table with a row for each of the first entries of axis 0.
static TextTable label_rows(Arena *arena, hid_t group, const Stored *array, int most_rows, int columns) {
    TextTable table = {1 + (int)min64(array->shape.extent[0], most_rows), 1 + columns};
    for (int row = 0; row < table.rows; row++)
        table.cells[row][0] = label(arena, group, array, 0, row - 1);
    return table;
}

bool print_quantiles(Arena *arena, hid_t group) {
    SCOPED_STORED Stored value = stored_dataset(group, "value");
    if (!is_tabular(&value) || value.shape.extent[0] > MOST_ROWS ||
        shape_span(&value.shape, 1, value.shape.rank) > MOST_COLUMNS)
        return false;
    int width = (int)shape_span(&value.shape, 1, value.shape.rank);
    TextTable table = label_rows(arena, group, &value, MOST_ROWS, width);
    for (int k = 0; k < width; k++) {
        table.cells[0][1 + k] = value.shape.rank == 1
                                    ? "value"
                                    : arena_format(arena, "%s %s", label(arena, group, &value, 1, -1),
                                                   label(arena, group, &value, 1, k));
        for (int row = 1; row < table.rows; row++)
            table.cells[row][1 + k] = element_text(arena, &value, (int64_t)(row - 1) * width + k);
    }
    print_table(&table);
    return true;
}

bool print_top(Arena *arena, hid_t group) {
    SCOPED_STORED Stored values = stored_dataset(group, "values");
    SCOPED_STORED Stored indices = stored_dataset(group, "indices");
    if (!is_tabular(&values))
        return false;
    bool is_one_lane = values.shape.rank == 1,
         has_indices = indices.is_numeric && shape_equal(&indices.shape, &values.shape);
    int64_t width = shape_span(&values.shape, 1, values.shape.rank);
    TextTable table = label_rows(arena, group, &values, TOP_ROWS, (int)min64(width, TOP_COLUMNS));
    for (int column = 1; column < table.columns; column++) {
        table.cells[0][column] = is_one_lane ? "value" : arena_format(arena, "place %d", column);
        for (int row = 1; row < table.rows; row++) {
            int64_t at = (row - 1) * width + column - 1;
            const char *value = element_text(arena, &values, at),
                       *index = has_indices ? element_text(arena, &indices, at) : NULL;
            table.cells[row][column] = !index          ? value
                                       : *index == '-' ? "none"
                                                       : arena_format(arena, "%s at %s", value, index);
        }
    }
    for (int row = 0; is_one_lane && row < table.rows; row++)
        table.cells[row][0] = row ? arena_format(arena, "%d", row) : "place";
    print_table(&table);
    int64_t shown = (int64_t)(table.rows - 1) * (table.columns - 1), all = shape_count(&values.shape);
    if (shown < all)
        printf("    and %s more\n", count_text(all - shown).text);
    return true;
}
