#include "pipeline/write/size.h"

#include "pipeline/read/coordinates.h"
#include "stages/graph/lineage.h"

typedef struct {
    Arena arena;
    Graph *graph;
    const Inputs *inputs;
    Table coordinates; // by input and axis
    Table counted;     // the scales of the stage at hand
} Sizer;

static const void *find_coordinate(void *context, const InputInfo *input, int axis) {
    Sizer *sizer = context;
    uintptr_t key[] = {(uintptr_t)input, (uintptr_t)axis};
    const Coordinate *found = table_get(&sizer->coordinates, key, sizeof key);
    found = found ? found : coordinate_find(&sizer->arena, sizer->inputs, input, axis);
    table_put(&sizer->arena, &sizer->coordinates, key, sizeof key, (void *)found);
    return found;
}

// The datasets of a stage share a scale.
static int64_t coordinate_bytes(Sizer *sizer, const Result *result, int axis) {
    int64_t length = result->shape.extent[axis];
    Descent descent;
    const Coordinate *coordinate =
        lineage_trace(sizer->graph, result, axis, find_coordinate, sizer, &descent);
    const Result *scale = descent.scale;
    if (scale && !table_get(&sizer->counted, &scale, sizeof(const Result *))) {
        table_put(&sizer->arena, &sizer->counted, &scale, sizeof(const Result *), sizer);
        return size_mul(length, type_size(scale->type));
    }
    uintptr_t key[] = {(uintptr_t)coordinate, (uintptr_t)axis};
    if (!coordinate || !coordinate->has_values || table_get(&sizer->counted, key, sizeof key))
        return 0;
    table_put(&sizer->arena, &sizer->counted, key, sizeof key, sizer);
    return size_mul(length, type_size(coordinate->scale->type));
}

// The counts again, with any edges that are not evenly spaced.
static int64_t uhi_bytes(const Result *counts) {
    int64_t total = size_mul(shape_count(&counts->shape), type_size(counts->type));
    for (int a = 0; a < counts->shape.rank; a++)
        total += counts->scales[a]->spacing == EDGES_LINEAR ? 0 : 8 * counts->shape.extent[a];
    return total;
}

int64_t size_of_labels(Graph *graph, const Inputs *inputs) {
    Sizer sizer = {.graph = graph, .inputs = inputs};
    int64_t total = 0;
    EACH (each, graph->stages) {
        const Stage *stage = *each;
        if (stage->is_helper || !stage->n_results)
            continue;
        if (stage->results[0].has_uhi)
            total = size_add(total, uhi_bytes(&stage->results[0]));
        if (!stage->first_member)
            sizer.counted = (Table){0};
        for (const Result *result = stage->results; result < stage->results + stage->n_results; result++)
            for (int a = 0;
                 a < result->shape.rank && !result->is_unwritten && shape_is_decided(&result->shape); a++)
                total = size_add(total, coordinate_bytes(&sizer, result, a));
    }
    arena_free(&sizer.arena);
    return total;
}
