#include "stages/graph/reduction.h"

#include "stages/aggregate/aggregate.h"
#include "stages/graph/groups.h"

// A lane's state and results take about this much.
static const int64_t LANE_BYTES = 44;
// A stream is computed again by each later pass that uses it, which pays only if it shrinks the data little.
static const int64_t SHORT_ROW = 256, LEAST_STREAMED_LANES = 16 * KIB;
// Lanes along the first axis cut across the file's order, so they stream only for the sake of memory.
static const int64_t SHORT_COLUMN = 16, MOST_COLUMN_STATE_BYTES = 256 * MIB;
// Where whole lanes save passes: longer rows stream too; and held results are worth tiles of up to this many
// elements, which must hold a few neighbouring lanes for the reads to be of use.
static const int64_t SELECTED_ROW = 4 * KIB, MOST_SELECTED = 8 * MIB, NEIGHBOURS = 32;

// The kept rows of a `take` are planned for as if all were kept. Other undecided sizes do not stream.
static bool has_known_size(const Graph *graph, const Shape *shape) {
    Shape known = *shape;
    known.extent[0] = scope_largest_shape(&graph->scope, shape).extent[0];
    return shape_is_decided(&known) && shape_count(&known) > 0;
}

static int64_t most_results(const Graph *graph, const Stage *stage) {
    Shape largest = scope_largest_shape(&graph->scope, &stage->groups.shape);
    return shape_count(&largest);
}

static int64_t results_bytes(const Graph *graph, const Stage *stage) {
    return size_mul(size_mul(most_results(graph, stage), max64(stage->own_extent, 1)), LANE_BYTES);
}

// How many axes of the results may be cut with the blocks left whole; 0 if the stage should keep a state.
static int block_cut_rank(const Graph *graph, const Stage *stage) {
    const Shape *results = &stage->groups.shape;
    if (!has_known_size(graph, &stage->shape) || stage->cuts.needs_slabs)
        return 0;
    // A stream can follow blocks on the first axis only in a sweep of their own, which reads its input again.
    bool is_large = results_bytes(graph, stage) > graph_spare_bytes(graph);
    int cut_rank = stage_uses_streams(stage)
                       ? (int)min64(max64(stage->axis_first, is_large), stage->cuts.flow.cut_rank)
                       : results->rank;
    int64_t row = size_mul(stage->cuts.flow.widest / shape_span(results, 0, cut_rank),
                           results->extent[0] < 0 ? stage->groups.block[0] : 1),
            most = is_large ? graph->memory_bytes / 64 : graph_stream_row(graph);
    // Large blocks leave few results, which are better held than computed again for each later pass.
    bool pays = shape_count(&stage->shape) / shape_count(results) <= SHORT_ROW || is_large;
    return pays && row <= most ? cut_rank : 0;
}

// How many of the kept axes may be cut with the lanes left whole; 0 if the stage should keep a state.
static int streaming_cut_rank(const Graph *graph, const Stage *stage) {
    const Shape *shape = &stage->shape;
    Flow flow = stage->cuts.flow;
    int64_t lanes = most_results(graph, stage), length = stage_lane_length(stage),
            state_bytes = results_bytes(graph, stage);
    if (!has_known_size(graph, shape) || lanes == 1 || (shape->extent[0] < 0 && stage_reduces(stage, 0)))
        return 0;
    int leading = (int)min64(stage->axis_first, flow.cut_rank);
    int64_t row = flow.widest / shape_span(shape, 0, leading);
    bool is_large = state_bytes > graph_spare_bytes(graph);
    if (leading && row <= (is_large                           ? graph_stream_row(graph)
                           : stage->aggregate->of_whole_lanes ? min64(SELECTED_ROW, graph_stream_row(graph))
                           : lanes >= LEAST_STREAMED_LANES    ? SHORT_ROW
                                                              : 0))
        return leading;
    if (stage_uses_streams(stage) || stage->cuts.needs_slabs)
        return 0;
    bool pays = length <= SHORT_COLUMN && (is_large || state_bytes > MOST_COLUMN_STATE_BYTES);
    return pays || (state_bytes > graph->memory_bytes / 4 * 3 && length <= graph_stream_row(graph))
               ? shape->rank - stage->axis_count
               : 0;
}

// Likewise, for lanes or blocks whose results are held.
static int holding_cut_rank(const Graph *graph, const Stage *stage) {
    const Shape *shape = &stage->shape;
    Shape cut = stage->groups.has_blocks ? stage->groups.shape : stage_kept_shape(stage);
    if (!stage->aggregate->of_whole_lanes || !shape_is_decided(shape) || shape_count(shape) == 0 ||
        shape_count(&cut) == 1)
        return 0;
    int cut_rank =
        stage_uses_streams(stage) ? (int)min64(stage->axis_first, stage->cuts.flow.cut_rank) : cut.rank;
    int64_t row = stage->cuts.flow.widest / shape_span(&cut, 0, cut_rank),
            neighbours = stage_uses_streams(stage)
                             ? 1
                             : min64(stage_neighbouring_lanes(stage, stage->axes), NEIGHBOURS);
    return row <= graph->memory_bytes / 128 &&
                   size_mul(row, neighbours) <= min64(graph->memory_bytes / 32, MOST_SELECTED)
               ? cut_rank
               : 0;
}

Status reduction_check_rank(const Stage *stage, int own_rank) {
    return stage->groups.shape.rank + own_rank <= MAX_RANK
               ? STATUS_OK
               : FAIL_IN(STATUS_INPUT, stage->site, "the result would have more than %d axes", MAX_RANK);
}

Status reduction_bind(Graph *graph, Stage *stage, const Aggregate *aggregate, int variant) {
    Cuts *cuts = &stage->cuts;
    stage->aggregate = aggregate;
    stage->variant = variant;
    TRY(groups_bind(graph, stage));
    TRY(reduction_check_rank(stage, stage->own_extent > 0));
    bool has_keys = stage->groups.ids;
    if (has_keys)
        TRY(groups_use_ids(graph, stage));
    int streaming = has_keys                   ? 0
                    : stage->groups.has_blocks ? block_cut_rank(graph, stage)
                                               : streaming_cut_rank(graph, stage),
        cut_rank = streaming ? streaming : holding_cut_rank(graph, stage);
    if (!cut_rank)
        return has_keys ? STATUS_OK : groups_use_ids(graph, stage);
    stage->aggregate = aggregate->of_whole_lanes ? aggregate->of_whole_lanes : aggregate;
    cuts->whole_lanes = true;
    cuts->whole_axes = stage->groups.has_blocks ? 0 : stage->axes;
    cuts->holds_results = !streaming;
    cuts->flow.cut_rank = cut_rank;
    if (streaming)
        cuts->flow.widest =
            max64(cuts->flow.widest, size_mul(shape_count(&stage->groups.shape), stage->own_extent));
    return STATUS_OK;
}

bool save_leaves_out(const Stage *stage, bool is_main) {
    return option_has(stage->options, "save", "none") ||
           (!is_main &&
            (option_has(stage->options, "save", "value") || option_has(stage->options, "save", "values")));
}

static Result *add_result(Graph *graph, Stage *stage, const char *name, ElemType type, const char *units,
                          OutputKind output, int64_t own_extent) {
    Result *result = groups_add_result(graph, stage, name, type, &(Shape){own_extent > 0, {own_extent}});
    result->output = output;
    result->units = units;
    result->is_unwritten = save_leaves_out(stage, output == OUTPUT_VALUE);
    if (stage->cuts.whole_lanes && !stage->cuts.holds_results)
        result_stream(&graph->scope, result);
    if (output == OUTPUT_VALUE)
        stage->value = result_node(&graph->scope, result);
    return result;
}

Result *reduction_add_result(Graph *graph, Stage *stage, const char *name, ElemType type, const char *units,
                             OutputKind output) {
    return add_result(graph, stage, name, type, units, output, stage->own_extent);
}

Result *reduction_add_count(Graph *graph, Stage *stage, OutputKind output) {
    Result *count = add_result(graph, stage, "count", TYPE_I64, NULL, output, 0);
    stage->tally = stage->aggregate && count->storage == RESULT_HELD ? count : NULL;
    return count;
}
