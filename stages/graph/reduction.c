#include "stages/graph/reduction.h"

// A lane's state and results take about this much.
static const int64_t LANE_BYTES = 44;
// A stream is computed again by each later pass that uses it, which pays only if it shrinks the data little.
static const int64_t SHORT_ROW = 256, LEAST_STREAMED_LANES = 16 * KIB;
// Lanes along the first axis cut across the file's order, so they stream only for the sake of memory.
static const int64_t SHORT_COLUMN = 16, MOST_COLUMN_STATE_BYTES = 256 * MIB;

// How many of the kept axes may be cut with the lanes left whole; 0 if the stage should keep a state.
static int streaming_cut_rank(const Graph *graph, const Stage *stage) {
    const Shape *shape = &stage->shape;
    Flow flow = stage->cuts.flow;
    int64_t lanes = stage_lane_count(stage), length = stage_lane_length(stage),
            state_bytes = size_mul(lanes, LANE_BYTES);
    if (!shape_is_decided(shape) || shape_count(shape) == 0 || lanes == 1)
        return 0;
    int leading = (int)min64(stage->axis_first, flow.cut_rank);
    int64_t row = flow.widest / shape_span(shape, 0, leading);
    bool is_large = state_bytes > graph_spare_bytes(graph);
    if (leading && row <= (is_large                        ? graph_stream_row(graph)
                           : lanes >= LEAST_STREAMED_LANES ? SHORT_ROW
                                                           : 0))
        return leading;
    if (stage->operands[0]->flow.has_stream || (stage->where && stage->where->flow.has_stream) ||
        stage->cuts.needs_slabs)
        return 0;
    bool pays = length <= SHORT_COLUMN && (is_large || state_bytes > MOST_COLUMN_STATE_BYTES);
    return pays || (state_bytes > graph->memory_bytes / 4 * 3 && length <= graph_stream_row(graph))
               ? shape->rank - stage->axis_count
               : 0;
}

void reduction_bind(const Graph *graph, Stage *stage, const Aggregate *aggregate, int variant) {
    int cut_rank = streaming_cut_rank(graph, stage);
    stage->aggregate = aggregate;
    stage->variant = variant;
    stage->cuts.whole_lanes = cut_rank > 0;
    stage->cuts.flow.cut_rank = cut_rank ? cut_rank : stage->cuts.flow.cut_rank;
}

bool save_leaves_out(const Stage *stage, bool is_main) {
    return option_has(stage->options, "save", "none") ||
           (!is_main && option_has(stage->options, "save", "value"));
}

Result *reduction_add_result(Graph *graph, Stage *stage, const char *name, ElemType type, OutputKind output) {
    Scope *scope = &graph->scope;
    Shape kept = stage_kept_shape(stage);
    Result *result = stage_add_result(stage, name, type, &kept);
    result_follows(scope, result, 0, stage->axis_first, stage->operands[0], 0);
    result_follows(scope, result, stage->axis_first, kept.rank - stage->axis_first, stage->operands[0],
                   stage->axis_first + stage->axis_count);
    if (kept.rank)
        result->reduction = (Reduction){stage->shape.rank, stage->axis_first, stage->axis_count};
    result->output = output;
    result->units =
        output == OUTPUT_VALUE && stage->columns & COLUMN_OPERANDS ? stage->operands[0]->units : NULL;
    result->is_unwritten = save_leaves_out(stage, output == OUTPUT_VALUE);
    if (stage->cuts.whole_lanes)
        result_stream(scope, result);
    if (output == OUTPUT_VALUE)
        stage->value = result_node(scope, result);
    return result;
}
