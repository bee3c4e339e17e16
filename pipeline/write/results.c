#include "pipeline/write/results.h"

#include "pipeline/write/objects.h"
#include "pipeline/write/sink.h"

bool results_create_groups(hid_t file, const Graph *graph) {
    SCOPED hid_t results = put_group(file, "results");
    if (results < 0 || !tag_integer(file, "ppipe_format", RESULT_FORMAT) ||
        !tag_text(file, "default", "results") || !tag_text(results, "NX_class", "NXentry"))
        return false;
    EACH (stage, graph->stages) {
        if (!stage_has_own_group(*stage))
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

hid_t results_open_dataset(hid_t file, const Result *result) {
    SCOPED hid_t group = open_group(file, result->stage);
    return H5Dopen2(group, result->name, H5P_DEFAULT);
}

hid_t results_put_compressed(hid_t group, const Result *result) {
    Filter filters[MOST_WRITTEN_FILTERS];
    ElemType type = written_type(result);
    ChunkGrid grid = format_chunks(result);
    return put_chunked_dataset(group, result->name, h5_native_type(type), &result->shape, &grid.shape,
                               filters,
                               compression_filters(written_compression(result), type_size(type), filters));
}

// An empty dataset cannot have chunks.
bool results_add_dataset(hid_t file, const Result *result, int64_t *offset) {
    SCOPED hid_t group = open_group(file, result->stage);
    bool is_empty = shape_count(&result->shape) == 0, is_chunked = written_compression(result) && !is_empty;
    hid_t dataset = is_chunked ? results_put_compressed(group, result)
                               : put_dataset(group, result->name, h5_native_type(written_type(result)),
                                             &result->shape, result->sink ? NULL : result->data);
    if (dataset < 0)
        return false;
    *offset = is_empty || is_chunked ? 0 : (int64_t)H5Dget_offset(dataset);
    bool good = *offset >= 0 && (!result->units || tag_text(dataset, "units", result->units));
    return close_dataset(dataset) && good;
}

// The sink has counted what it has cast, and the stage the rest.
static FillCounts counts_of(const Result *result) {
    return result->sink && (format_casts(result) || result->sink->log->counts.n_missing)
               ? result->sink->log->counts
               : (FillCounts){result->n_missing, result->n_like_fill};
}

// NaN needs no marker, and one that a real element shares cannot say which are missing.
static bool mark_missing(hid_t file, const Result *result, Notes *notes) {
    ElemType type = written_type(result);
    FillCounts counts = counts_of(result);
    bool has_fill = result->format && result->format->has_fill;
    if (result->is_unwritten || !(has_fill || (counts.n_missing && !type_is_float(type))))
        return true;
    if (counts.n_like_fill) {
        note(
            notes,
            "in %s/%s the missing elements are written as %s, as some real ones are, so the file cannot tell "
            "them apart; give the stage a `fill` that no element has, or a wider `dtype`",
            result->stage->name, result->name, scalar_text(written_fill(result), type).text);
        return true;
    }
    SCOPED hid_t dataset = results_open_dataset(file, result);
    return tag_number(dataset, "_FillValue", type, &(Shape){1, {1}}, written_fill(result));
}

static bool write_shown(hid_t group, const Result *shown) {
    bool is_missing = shown->valid && !shown->valid[0];
    return tag_number(group, "value", is_missing ? TYPE_F64 : shown->type, &shown->shape,
                      is_missing ? scalar_real(NAN) : scalar_load(shown->type, shown->data, 0));
}

static bool write_attributes(hid_t file, const Stage *stage) {
    SCOPED hid_t group = open_group(file, stage);
    Outcome total = {0};
    for (const Stage *each = stage; each; each = each->next_member) {
        total.n_elements += each->outcome.n_elements;
        total.n_missing += each->outcome.n_missing;
        total.n_used += each->outcome.n_used;
    }
    return tag_integer(group, "n_elements", total.n_elements) &&
           tag_integer(group, "n_missing", total.n_missing) && tag_integer(group, "n_used", total.n_used) &&
           (!stage->shown || write_shown(group, stage->shown));
}

static bool write_stage(hid_t file, const Stage *stage) {
    bool good = stage->first_member || write_attributes(file, stage);
    EACH_RESULT (result, stage)
        if (!result->sink && !result->is_unwritten)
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
