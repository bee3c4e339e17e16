#include "pipeline/write/viewers.h"

#include <ctype.h>

#include "pipeline/read/coordinates.h"
#include "pipeline/write/objects.h"
#include "pipeline/write/uhi.h"
#include "stages/graph/bins.h"
#include "stages/graph/lineage.h"

// A scale in a stage's group. It holds an input's coordinates, or keys, or the centres of bins, or only a
// length.
typedef struct {
    const Coordinate *coordinate;
    Descent descent; // from that coordinate, or from keys or edges
    int64_t length;
    int axis;
    const char *name;
    bool has_values;
} ResultAxis;

typedef struct {
    Arena arena;
    Graph *graph;
    const Inputs *inputs;
    Table coordinates;
    Table
        written; // for each part of a coordinate, the path of its first scale; or "" if it could not be read
    const char *stage_name;
    hid_t group;                   // of the stage at hand,
    VECTOR(ResultAxis) dimensions; // and its scales so far
} Labeller;

static const void *find_coordinate(void *context, const InputInfo *input, int axis) {
    Labeller *labeller = context;
    uintptr_t key[] = {(uintptr_t)input, (uintptr_t)axis};
    const Coordinate **known = table_get(&labeller->coordinates, key, sizeof key);
    if (!known) {
        known = NEW(&labeller->arena, const Coordinate *);
        *known = coordinate_find(&labeller->arena, labeller->inputs, input, axis);
        table_put(&labeller->arena, &labeller->coordinates, key, sizeof key, known);
    }
    return *known;
}

// One that netCDF accepts, and that the group does not have yet.
static const char *free_name(Labeller *labeller, const char *wanted) {
    char *name = arena_format(&labeller->arena, "%.100s", wanted);
    for (char *at = name; *at; at++)
        *at = (char)(isalnum((unsigned char)*at) || (at > name && strchr("-.", *at)) ? *at : '_');
    while (H5Lexists(labeller->group, name, H5P_DEFAULT) > 0)
        name = arena_format(&labeller->arena, "%s_", name);
    return name;
}

// Where `count` positions of the axis, from `first` on, lie in what it descends from.
static void places_of(const ResultAxis *dimension, int64_t first, int64_t count, int64_t *places) {
    const Descent *part = &dimension->descent;
    picking_rows(&part->picking, part->start + first * part->step, part->step, count, places);
}

static bool write_keys(hid_t dataset, const ResultAxis *dimension) {
    const Result *scale = dimension->descent.scale;
    double values[4096];
    int64_t places[COUNT_OF(values)];
    size_t size = (size_t)type_size(scale->type);
    for (int64_t first = 0; first < dimension->length; first += COUNT_OF(values)) {
        int64_t count = min64(COUNT_OF(values), dimension->length - first);
        places_of(dimension, first, count, places);
        for (int64_t i = 0; i < count; i++) {
            int64_t place = places[i];
            if (scale->spacing == NO_EDGES)
                memcpy((char *)values + (size_t)i * size, (const char *)scale->data + (size_t)place * size,
                       size);
            else
                values[i] = bins_center(scale, place);
        }
        if (!put_run(dataset, scale->type, first, count, values))
            return false;
    }
    return true;
}

static bool tag_calendar(const Labeller *labeller, hid_t dataset, const char *units) {
    const char *calendar = scope_calendar(&labeller->graph->scope, units);
    return !calendar || tag_text(dataset, "calendar", calendar);
}

typedef struct {
    hid_t dataset;
    ElemType type;
    const ResultAxis *dimension;
    int64_t n_written;
    bool has_failed;
} Sink;

static bool put_values(Sink *sink, int64_t first, int64_t count, const void *values) {
    sink->has_failed = !put_run(sink->dataset, sink->type, first, count, values);
    return !sink->has_failed;
}

// Takes the next run of the whole coordinate, and writes those that the axis has.
static bool put_part(void *context, int64_t first, int64_t count, const void *values) {
    Sink *sink = context;
    uint64_t picked[1024];
    int64_t places[COUNT_OF(picked)];
    size_t size = (size_t)type_size(sink->type);
    for (int64_t n = COUNT_OF(picked); n == COUNT_OF(picked) && !sink->has_failed; sink->n_written += n) {
        int64_t most = min64(min64(COUNT_OF(picked), count), sink->dimension->length - sink->n_written);
        places_of(sink->dimension, sink->n_written, most, places);
        for (n = 0; n < most && places[n] < first + count; n++)
            memcpy((char *)picked + (size_t)n * size,
                   (const char *)values + (size_t)(places[n] - first) * size, size);
        if (n)
            put_values(sink, sink->n_written, n, picked);
    }
    return !sink->has_failed;
}

static void copy_values(hid_t near, const char *path, int64_t length, Sink *sink) {
    SCOPED hid_t earlier = H5Dopen2(near, path, H5P_DEFAULT);
    SCOPED hid_t space = H5Dget_space(earlier);
    uint64_t values[4096];
    for (hsize_t first = 0; first < (hsize_t)length && !sink->has_failed; first += COUNT_OF(values)) {
        hsize_t count = (hsize_t)min64(COUNT_OF(values), length - (int64_t)first);
        SCOPED hid_t memory = H5Screate_simple(1, &count, NULL);
        H5Sselect_hyperslab(space, H5S_SELECT_SET, &first, NULL, &count, NULL);
        sink->has_failed =
            !went_well(H5Dread(earlier, h5_native_type(sink->type), memory, space, H5P_DEFAULT, values)) ||
            !put_values(sink, (int64_t)first, (int64_t)count, values);
    }
}

// Only the first scale of a coordinate comes from the inputs. If they cannot be read, it is removed again,
// and *scale is negative: a coordinate only labels results, and does not fail a run.
static bool write_coordinate(Labeller *labeller, const ResultAxis *dimension, hid_t *scale) {
    const Coordinate *coordinate = dimension->coordinate;
    struct {
        const Coordinate *coordinate;
        Descent descent;
        int64_t length;
    } key = {coordinate, dimension->descent, dimension->length};
    const char *path = table_get(&labeller->written, &key, sizeof key);
    if (!coordinate->has_values || (path && !*path))
        return true;
    Sink sink = {.type = coordinate->scale->type, .dimension = dimension};
    *scale = sink.dataset = put_dataset(labeller->group, dimension->name, h5_native_type(sink.type),
                                        &(Shape){1, {dimension->length}}, NULL);
    if (path) {
        copy_values(labeller->group, path, dimension->length, &sink);
    } else {
        bool is_read = coordinate_read(labeller->inputs, coordinate, put_part, &sink);
        path = is_read
                   ? arena_format(&labeller->arena, "/results/%s/%s", labeller->stage_name, dimension->name)
                   : "";
        table_put(&labeller->arena, &labeller->written, &key, sizeof key, (void *)path);
    }
    if (!*path && !sink.has_failed) {
        *scale = H5I_INVALID_HID;
        return close_dataset(sink.dataset) &&
               went_well(H5Ldelete(labeller->group, dimension->name, H5P_DEFAULT));
    }
    return !sink.has_failed;
}

static bool write_scale(Labeller *labeller, ResultAxis *dimension) {
    const Coordinate *coordinate = dimension->coordinate;
    const Result *own = dimension->descent.scale;
    hid_t scale = own ? put_dataset(labeller->group, dimension->name, h5_native_type(own->type),
                                    &(Shape){1, {dimension->length}}, NULL)
                      : H5I_INVALID_HID;
    bool good = own || !coordinate || write_coordinate(labeller, dimension, &scale);
    dimension->has_values = own || scale >= 0;
    if (!dimension->has_values)
        scale = put_bare_dataset(labeller->group, dimension->name, dimension->length);
    good =
        good && went_well(H5DSset_scale(
                    scale, dimension->has_values
                               ? dimension->name
                               : phrase("%s%10lld", H5_BARE_DIMENSION, (long long)dimension->length).text));
    if (own)
        good = good && write_keys(scale, dimension) &&
               (!own->units || tag_text(scale, "units", own->units)) &&
               tag_calendar(labeller, scale, own->units);
    for (int k = 0; coordinate && dimension->has_values && k < N_COORDINATE_LABELS; k++) {
        const char *label = coordinate->scale->labels[k];
        good = good && (!label || tag_text(scale, coordinate_labels[k], label));
    }
    return close_dataset(scale) && good;
}

// The datasets of a group share a scale where they have the same thing on the same axis.
static bool find_dimension(Labeller *labeller, const Result *result, int axis, ResultAxis *found) {
    *found = (ResultAxis){.length = result->shape.extent[axis], .axis = axis};
    found->coordinate =
        lineage_trace(labeller->graph, result, axis, find_coordinate, labeller, &found->descent);
    const char *given_name = lineage_name(&labeller->graph->scope, result, axis);
    const Result *scale = found->descent.scale;
    int n_plain = 0;
    EACH (known, labeller->dimensions) {
        n_plain += !known->coordinate && !known->descent.scale;
        if (known->coordinate == found->coordinate && known->length == found->length &&
            memcmp(&known->descent, &found->descent, sizeof(Descent)) == 0 &&
            (known->axis == axis || (scale && result->shape.rank == 1))) {
            *found = *known;
            return true;
        }
    }
    found->name = free_name(labeller, given_name          ? given_name
                                      : found->coordinate ? found->coordinate->scale->name
                                      : scale             ? scale->axis_name
                                                          : phrase("dim_%d", n_plain).text);
    bool good = write_scale(labeller, found);
    PUSH(&labeller->arena, labeller->dimensions, *found);
    return good;
}

// Gives each axis's name as NXdata's @axes has it.
static bool attach_scales(Labeller *labeller, const Result *result, const char **axes) {
    SCOPED hid_t dataset = H5Dopen2(labeller->group, result->name, H5P_DEFAULT);
    for (int a = 0; a < result->shape.rank; a++) {
        ResultAxis dimension;
        if (!find_dimension(labeller, result, a, &dimension))
            return false;
        SCOPED hid_t scale = H5Dopen2(labeller->group, dimension.name, H5P_DEFAULT);
        if (!went_well(H5DSattach_scale(dataset, scale, (unsigned)a)))
            return false;
        axes[a] = result->positions ? result->positions->name : dimension.has_values ? dimension.name : ".";
    }
    return tag_calendar(labeller, dataset, result->units);
}

// What a viewer should plot: the first array that is not a list of positions, if there is one. Viewers fail
// on a scalar.
static const Result *signal_of(const Stage *stage) {
    const Result *signal = NULL;
    for (const Result *result = stage->results + stage->n_results - 1; result >= stage->results; result--)
        if (result->shape.rank && !result->is_unwritten && (!signal || !result->is_positions))
            signal = result;
    return signal;
}

static bool label_stage(Labeller *labeller, const Stage *stage) {
    bool good = !stage->results[0].has_uhi || uhi_write(labeller->group, &stage->results[0]);
    if (!stage->first_member)
        labeller->dimensions.count = 0;
    for (const Result *result = stage->results; good && result < stage->results + stage->n_results;
         result++) {
        const char *axes[MAX_RANK];
        good = result->is_unwritten || attach_scales(labeller, result, axes);
        if (good && !stage->first_member && result == signal_of(stage))
            good = tag_text(labeller->group, "NX_class", "NXdata") &&
                   tag_text(labeller->group, "signal", result->name) &&
                   tag_texts(labeller->group, "axes", &(Shape){1, {result->shape.rank}}, axes);
    }
    return good;
}

bool viewers_write(hid_t file, Graph *graph, const Inputs *inputs) {
    SCOPED hid_t results = H5Gopen2(file, "results", H5P_DEFAULT);
    Labeller labeller = {.graph = graph, .inputs = inputs};
    const Stage *shown = NULL;
    bool good = true;
    EACH (stage, graph->stages) {
        if ((*stage)->is_helper)
            continue;
        SCOPED hid_t group = H5Gopen2(results, (*stage)->name, H5P_DEFAULT);
        labeller.group = group, labeller.stage_name = (*stage)->name;
        good = good && label_stage(&labeller, *stage);
        shown = shown || !signal_of(*stage) ? shown : *stage;
    }
    arena_free(&labeller.arena);
    return good && (!shown || tag_text(results, "default", shown->name));
}
