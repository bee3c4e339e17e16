#include "pipeline/write/results.h"

#include "pipeline/write/objects.h"

bool results_create_groups(hid_t file, const Graph *graph) {
    SCOPED hid_t results = put_group(file, "results");
    if (results < 0 || !tag_integer(file, "ppipe_format", RESULT_FORMAT) ||
        !tag_text(file, "default", "results") || !tag_text(results, "NX_class", "NXentry"))
        return false;
    EACH (stage, graph->stages) {
        if ((*stage)->is_helper)
            continue;
        SCOPED hid_t group = put_group(results, (*stage)->name);
        if (group < 0 || !tag_text(group, "op", (*stage)->type->op))
            return false;
    }
    return true;
}

static hid_t open_group(hid_t file, const Stage *stage) {
    SCOPED hid_t results = H5Gopen2(file, "results", H5P_DEFAULT);
    return H5Gopen2(results, stage->name, H5P_DEFAULT);
}

bool results_add_dataset(hid_t file, const Result *result, int64_t *offset) {
    SCOPED hid_t group = open_group(file, result->stage);
    hid_t dataset =
        put_dataset(group, result->name, h5_native_type(result->type), &result->shape, result->data);
    if (dataset < 0)
        return false;
    *offset = shape_count(&result->shape) ? (int64_t)H5Dget_offset(dataset) : 0;
    bool good = *offset >= 0 && (!result->units || tag_text(dataset, "units", result->units));
    return close_dataset(dataset) && good;
}

// A marker that a real element shares cannot say which are missing.
static bool mark_missing(hid_t file, const Result *result, Notes *notes) {
    if (!result->n_missing || result->is_unwritten)
        return true;
    Scalar fill = result_fill_value(result);
    if (result->n_like_fill) {
        note(
            notes,
            "in %s/%s the missing elements are written as %s, as some real ones are, so the file cannot tell "
            "them apart; multiply the input by 1.0 to write them as NaN",
            result->stage->name, result->name, scalar_text(fill, result->type).text);
        return true;
    }
    SCOPED hid_t group = open_group(file, result->stage);
    SCOPED hid_t dataset = H5Dopen2(group, result->name, H5P_DEFAULT);
    return tag_number(dataset, "_FillValue", result->type, &(Shape){1, {1}}, fill);
}

static bool write_shown(hid_t group, const Result *shown) {
    bool is_missing = shown->valid && !shown->valid[0];
    return tag_number(group, "value", is_missing ? TYPE_F64 : shown->type, &shown->shape,
                      is_missing ? scalar_real(NAN) : scalar_load(shown->type, shown->data, 0));
}

static bool write_stage(hid_t file, const Stage *stage) {
    SCOPED hid_t group = open_group(file, stage);
    bool good = tag_integer(group, "n_elements", stage->outcome.n_elements) &&
                tag_integer(group, "n_missing", stage->outcome.n_missing) &&
                tag_integer(group, "n_used", stage->outcome.n_used) &&
                (!stage->shown || write_shown(group, stage->shown));
    EACH_RESULT (result, stage)
        if (!result_has_sink(result) && !result->is_unwritten)
            good = good && results_add_dataset(file, result, &(int64_t){0});
    return good;
}

bool results_write(hid_t file, const Graph *graph) {
    EACH (stage, graph->stages)
        if (!(*stage)->is_helper && !write_stage(file, *stage))
            return false;
    return true;
}

bool results_mark_missing(hid_t file, const Graph *graph, Notes *notes) {
    bool good = true;
    EACH (stage, graph->stages)
        EACH_RESULT (result, *stage)
            good = good && mark_missing(file, result, notes);
    return good;
}
