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

static bool write_stage(hid_t file, const Stage *stage) {
    SCOPED hid_t group = open_group(file, stage);
    bool good = tag_integer(group, "n_elements", stage->n_elements) &&
                tag_integer(group, "n_missing", stage->n_missing) &&
                tag_integer(group, "n_used", stage->n_used);
    for (int k = 0; good && k < stage->n_results; k++)
        good = stage->results[k].is_saved || results_add_dataset(file, &stage->results[k], &(int64_t){0});
    return good;
}

bool results_write(hid_t file, const Graph *graph) {
    EACH (stage, graph->stages)
        if (!(*stage)->is_helper && !write_stage(file, *stage))
            return false;
    return true;
}
