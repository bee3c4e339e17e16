// A table of results that share their first axis, as in RFC 4180 but with plain newlines.
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "pipeline/cli/export.h"
#include "pipeline/write/overwrite.h"

// The elements that the cursors of all fields hold together, and the least for each.
enum { ALL_HELD = 1 << 20, LEAST_HELD = 256 };

// An array's columns: one called `name`, or for a second axis name_0, name_1, ...
typedef struct {
    const char *name; // NULL until it has one
    int64_t width;
    bool is_numbered, is_label;
    Cursor cursor;
} Field;

typedef VECTOR(Field) Fields;

static const Shape *shape_of(const Array *array) {
    return &array->stored.shape;
}

static const Array *first_of(const StageArrays *stage) {
    return stage->values.items[0];
}

static const Array *with_most_axes(const StageArrays *stage) {
    const Array *most = first_of(stage);
    EACH (array, stage->values)
        most = shape_of(*array)->rank > shape_of(most)->rank ? *array : most;
    return most;
}

// `rows` is the first axis of `leader`, with what the stages so far have added to it; NULL for one row.
static const char *why_unfit(Arena *arena, const StageArrays *stage, const char *leader,
                             const ArrayAxis *rows) {
    const Shape *widest = shape_of(with_most_axes(stage));
    if (widest->rank > 2)
        return arena_format(arena, "it has shape %s, and a table has two axes; a .nc file takes any shape",
                            shape_text(widest).text);
    EACH (array, stage->values) {
        if (!rows != !shape_of(*array)->rank)
            return arena_format(arena, "it is a single value, and \"%s\" has rows", leader);
        const ArrayAxis *own = (*array)->dimensions;
        const char *what = rows ? dimensions_differ(rows, own) : NULL;
        if (what)
            return arena_format(arena,
                                "its first axis (%s, of %s) and that of \"%s\" (%s, of %s) have different %s",
                                own->name, count_text(own->length).text, leader, rows->name,
                                count_text(rows->length).text, what);
    }
    return NULL;
}

Status csv_choose(Export *export, bool are_named) {
    const StageArrays *leader = NULL;
    EACH (stage, export->stages) {
        int rank = shape_of(with_most_axes(stage))->rank;
        leader = !leader && shape_of(first_of(stage))->rank && rank <= 2 ? stage : leader;
    }
    ArrayAxis rows = leader ? first_of(leader)->dimensions[0] : (ArrayAxis){0};
    __typeof__(export->stages) kept = {0};
    const char *left_out = "";
    EACH (stage, export->stages) {
        const char *why = why_unfit(export->arena, stage, leader ? leader->name : "", leader ? &rows : NULL);
        if (why && (are_named || (!kept.count && stage == export->stages.items + export->stages.count - 1)))
            return FAIL(STATUS_INPUT, "%s\"%s\" does not fit %s: %s",
                        are_named ? "" : "no stage makes a table; ", stage->name, export->target, why);
        if (why) {
            left_out = arena_format(export->arena, "%s%s%s", left_out, *left_out ? ", " : "", stage->name);
            continue;
        }
        PUSH(export->arena, kept, *stage);
        if (leader && !rows.indices)
            rows.indices = first_of(stage)->dimensions[0].indices;
    }
    if (*left_out && kept.items)
        note(export->notes, "%s has the rows of \"%s\", and leaves out what does not share them: %s",
             export->target, (leader ? leader : kept.items)->name, left_out);
    export->stages = kept;
    return STATUS_OK;
}

static void add_field(Arena *arena, Fields *fields, const Array *array, bool is_label) {
    if (!array)
        return;
    bool is_numbered = shape_of(array)->rank == 2;
    PUSH(arena, *fields,
         (Field){NULL, is_numbered ? shape_of(array)->extent[1] : 1, is_numbered, is_label, {array}});
}

static Fields list_fields(const Export *export) {
    Fields fields = {0};
    if (shape_of(first_of(export->stages.items))->rank) {
        const Array *indices = NULL;
        EACH (stage, export->stages)
            indices = indices ? indices : first_of(stage)->dimensions[0].indices;
        const Array *scale = first_of(export->stages.items)->dimensions[0].scale;
        add_field(export->arena, &fields, scale ? scale : indices, true);
    }
    EACH (stage, export->stages) {
        EACH (array, stage->values)
            add_field(export->arena, &fields, *array, false);
        EACH (array, stage->extras)
            add_field(export->arena, &fields, *array, true);
    }
    return fields;
}

static bool is_column_of(const char *name, const Field *numbered) {
    size_t length = strlen(numbered->name);
    if (strncmp(name, numbered->name, length) != 0 || name[length] != '_')
        return false;
    long long number = strtoll(name + length + 1, NULL, 10);
    return number >= 0 && number < numbered->width &&
           strcmp(name + length + 1, phrase("%lld", number).text) == 0;
}

static bool is_name_taken(const Fields *fields, const Field *field) {
    EACH (other, *fields)
        if (other != field && other->name &&
            (field->is_numbered == other->is_numbered ? strcmp(field->name, other->name) == 0
             : field->is_numbered                     ? is_column_of(other->name, field)
                                                      : is_column_of(field->name, other)))
            return true;
    return false;
}

// Quotes do not keep a spreadsheet from evaluating such a cell.
static bool looks_like_formula(const char *name) {
    name += strspn(name, " \t\r\n");
    return *name && strchr("=+-@", *name);
}

static void name_field(const Export *export, const Fields *fields, Field *field) {
    const Array *array = field->cursor.array;
    Text valid = {0};
    text_append_utf8(&valid, array->name);
    field->name = arena_format(export->arena, "%s", text_string(&valid));
    text_free(&valid);
    bool is_formula = looks_like_formula(field->name);
    if (is_formula || is_name_taken(fields, field))
        field->name = arena_format(export->arena, "%s%s_%s", looks_like_formula(array->stage) ? "_" : "",
                                   array->stage, field->name);
    while (is_name_taken(fields, field))
        field->name = arena_format(export->arena, "%s_", field->name);
    if (is_formula)
        note(export->notes,
             "a spreadsheet would run the name \"%s\" as a formula, so such columns begin with their "
             "stage's: \"%s\"",
             array->name, field->name);
}

static void put_name(FILE *file, const Field *field, int64_t column) {
    bool is_quoted = field->name[strcspn(field->name, ",;\"\r\n\t #")];
    fputs(is_quoted ? "\"" : "", file);
    for (const char *at = field->name; *at; at++)
        fputs(*at == '"' ? "\"\"" : (char[]){*at, '\0'}, file);
    if (field->is_numbered)
        fprintf(file, "_%lld", (long long)column);
    fputs(is_quoted ? "\"" : "", file);
}

// A float32 is written as the float64 that it equals, which is what a reader will make of the text. A whole
// one gets ".0", so that its column is read as floats.
static void put_number(FILE *file, Scalar x) {
    char text[32];
    if (x.kind != SCALAR_REAL) {
        fputs(scalar_text(x, TYPE_I64).text, file);
        return;
    }
    for (int digits = 15; digits <= 17; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, x.f);
        if (digits == 17 || strtod(text, NULL) == x.f)
            break;
    }
    fputs(text, file);
    if (!strpbrk(text, ".ei"))
        fputs(".0", file);
}

// Row -1 is the header.
static Status put_row(const Export *export, FILE *file, const Fields *fields, int64_t row) {
    int64_t n_cells = 0;
    bool is_blank = true;
    EACH (field, *fields)
        for (int64_t column = 0; column < field->width; column++) {
            if (n_cells++)
                fputc(',', file);
            Scalar x = row < 0 ? scalar_int(0) : cursor_read(&field->cursor, row * field->width + column);
            if (row < 0)
                put_name(file, field, column);
            else if (!scalar_is_missing(x))
                put_number(file, x);
            is_blank = n_cells == 1 && scalar_is_missing(x);
            TRY(field->cursor.status);
            TRY(ferror(file) ? cannot_write(export->target, strerror(errno)) : export_check_stop(export));
        }
    fputs(is_blank ? "\"\"\n" : "\n", file); // readers skip a blank line
    return STATUS_OK;
}

Status csv_write(const Export *export) {
    Fields fields = list_fields(export);
    for (int is_label = 0; is_label < 2; is_label++) // the user's own names go first
        EACH (field, fields)
            if (field->is_label == is_label)
                name_field(export, &fields, field);
    EACH (field, fields)
        field->cursor.most = max64(ALL_HELD / fields.count, LEAST_HELD);
    FILE *file = fopen(export->path, "we");
    if (!file)
        return cannot_write(export->target, strerror(errno));
    const Shape *shape = shape_of(first_of(export->stages.items));
    Status status = STATUS_OK;
    for (int64_t row = -1; status == STATUS_OK && row < (shape->rank ? shape->extent[0] : 1); row++)
        status = put_row(export, file, &fields, row);
    bool has_failed = ferror(file);
    if ((fclose(file) != 0 || has_failed) && status == STATUS_OK)
        status = cannot_write(export->target, strerror(errno));
    EACH (field, fields)
        cursor_free(&field->cursor);
    return status;
}
