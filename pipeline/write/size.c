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
    const Coordinate *coordinate = lineage_trace(sizer->graph, result, axis, find_coordinate, sizer);
    uintptr_t key[] = {(uintptr_t)coordinate, (uintptr_t)axis};
    if (!coordinate || !coordinate->has_values || table_get(&sizer->counted, key, sizeof key))
        return 0;
    table_put(&sizer->arena, &sizer->counted, key, sizeof key, sizer);
    return size_mul(length, type_size(coordinate->scale->type));
}

// The centres of the bins; and for UHI the counts again, with any edges that are not evenly spaced.
static int64_t histogram_bytes(const Result *counts, bool has_uhi) {
    int64_t total = !has_uhi ? 0 : size_mul(shape_count(&counts->shape), type_size(counts->type));
    for (int a = 0; a < COUNT_OF(counts->edges) && counts->edges[a]; a++)
        total += (!has_uhi || counts->edges[a]->spacing == EDGES_LINEAR ? 8 : 16) * counts->shape.extent[a];
    return total;
}

int64_t size_of_labels(Graph *graph, const Inputs *inputs) {
    Sizer sizer = {.graph = graph, .inputs = inputs};
    int64_t total = 0;
    EACH (each, graph->stages) {
        const Stage *stage = *each;
        if (stage->is_helper || !stage->n_results)
            continue;
        if (stage->results[0].edges[0] && !stage->results[0].is_unwritten)
            total = size_add(total, histogram_bytes(&stage->results[0],
                                                    !stage->results[stage->n_results - 1].is_unwritten));
        sizer.counted = (Table){0};
        for (const Result *result = stage->results; result < stage->results + stage->n_results; result++)
            for (int a = 0;
                 a < result->shape.rank && !result->is_unwritten && shape_is_decided(&result->shape); a++)
                total = size_add(total, coordinate_bytes(&sizer, result, a));
    }
    arena_free(&sizer.arena);
    return total;
}
