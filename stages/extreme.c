// max and min: each lane's best element, and where it first occurs.
#include "stages/graph.h"

extern const StageType stage_min;

static const Option options[] = {OPTION_OP, OPTION_INPUT, OPTION_WHERE, OPTION_AXIS, {0}};

static Status bind(Graph *graph, Stage *stage) {
    TRY(stage_bind_operand(graph, stage, "where", &stage->where));
    Result *value = stage_add_lane_result(graph, stage, "value", stage->operands[0]->type);
    value->units = stage->operands[0]->units;
    value->may_be_missing = true;
    stage_add_lane_result(graph, stage, "index", TYPE_I64);
    stage->value = result_node(graph, value);
    return STATUS_OK;
}

static Status plan(Task *task) {
    task->spec = (StateSpec){
        .rule = MERGE_BEST, .length = stage_lane_count(task->stage), .type = task->stage->operands[0]->type};
    return STATUS_OK;
}

static Status process(Work *work) {
    Task *task = work->task;
    Planes state = state_planes(&task->state, work->worker);
    ExtremeArgs args = {.in = work->in[0],
                        .flip = task->stage->type == &stage_min,
                        .best = state.plane[0],
                        .index = state.plane[1],
                        .shared = task->state.shared};
    work_lanes(work, &args.lanes);
    return LAUNCH(work, extreme, &args);
}

static Status finish(Task *task) {
    Result *value = stage_result(task->stage, "value");
    int64_t *index = stage_result(task->stage, "index")->data;
    const Planes *state = &task->state.merged;
    bool flip = task->stage->type == &stage_min;
    for (int64_t lane = 0; lane < task->spec.length; lane++) {
        Scalar best = scalar_load(value->type, state->plane[0], lane);
        best = flip ? scalar_flip(value->type, best) : best;
        scalar_store(value->type, value->data, lane,
                     best.kind == SCALAR_REAL ? scalar_real(best.f + 0.0) : best);
        index[lane] = ((const int64_t *)state->plane[1])[lane];
        if (index[lane] < 0)
            result_set_missing(value, lane, flip);
    }
    return STATUS_OK;
}

#define HOOKS                                                                                                \
    .options = options, .most_inputs = 1, .bind = bind, .plan = plan, .process = process, .finish = finish
const StageType stage_max = {.op = "max", .summary = "the largest element and its index", HOOKS};
const StageType stage_min = {.op = "min", .summary = "the smallest element and its index", HOOKS};
