#include "stages/graph/snapshot.h"

Status snapshot_sizes(Graph *graph, Stream *stream) {
    return stream_move(stream, graph->scope.sizes.items,
                       graph->scope.sizes.count * (int64_t)sizeof(OpenSize));
}

Status snapshot_stage(const Graph *graph, Stage *stage, bool with_final, Budget *budget, Stream *stream) {
    stage_resolve_shapes(&graph->scope, stage);
    TRY(MOVE(stream, stage->outcome));
    if (!stage->outcome.passes || (stage->outcome.is_done && !with_final))
        return STATUS_OK;
    EACH_RESULT (result, stage) {
        TRY(MOVE(stream, result->n_missing));
        TRY(MOVE(stream, result->n_like_fill));
        if (result->storage == RESULT_HELD && !result->data)
            TRY(result_allocate(result, budget));
        if (result->storage == RESULT_HELD)
            TRY(stream_move(stream, result->data, result_bytes(result)));
    }
    return STATUS_OK;
}
