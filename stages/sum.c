// sum and mean, exactly.
#include <inttypes.h>

#include "stages/graph.h"
#include "stages/summer.h"

extern const StageType stage_mean;

enum { PLANE_COUNT = N_SUM_PLANES };

static const Option options[] = {OPTION_OP, OPTION_INPUT, OPTION_WHERE, OPTION_AXIS, {0}};

static Status bind(Graph *graph, Stage *stage) {
    const Node *input = stage->operands[0];
    bool is_mean = stage->type == &stage_mean;
    stage->parameters = NEW(graph->arena, Summer);
    TRY(stage_bind_operand(graph, stage, "where", &stage->where));
    Result *value = stage_add_lane_result(graph, stage, "value",
                                          is_mean || type_is_float(input->type) ? TYPE_F64 : TYPE_I64);
    value->units = input->units;
    stage_add_lane_result(graph, stage, "count", TYPE_I64);
    stage->value = result_node(graph, value);
    return STATUS_OK;
}

static Status plan(Task *task) {
    const Stage *stage = task->stage;
    summer_plan(stage->parameters, task, stage->operands[0]->type, stage_lane_count(stage),
                shape_span(&stage->shape, stage->axis_first, stage->axis_first + stage->axis_count));
    task->spec.wanted[PLANE_COUNT] = stage->has_axis; // otherwise the count is @n_used
    return STATUS_OK;
}

static Status process(Work *work) {
    Task *task = work->task;
    SumArgs sum = {.in = work->in[0], .shared = task->state.shared};
    work_lanes(work, &sum.lanes);
    TRY(summer_prepare(task->stage->parameters, work, sum.in, &sum.sums));
    TRY(LAUNCH(work, sum, &sum));
    if (!task->stage->has_axis)
        return STATUS_OK;
    CountArgs count = {sum.in, sum.lanes, state_planes(&task->state, work->worker).plane[PLANE_COUNT],
                       sum.shared};
    return LAUNCH(work, count, &count);
}

static Status settle(Task *task) {
    return summer_settle(task->stage->parameters, task);
}

static Status finish(Task *task) {
    Stage *stage = task->stage;
    Result *value = stage_result(stage, "value");
    int64_t *counts = stage_result(stage, "count")->data, lanes = task->spec.length;
    SumPlanes sums = summer_merged(task);
    if (value->type == TYPE_F64)
        summer_round(task, 0, lanes, value->data);
    for (int64_t lane = 0; lane < lanes; lane++) {
        counts[lane] =
            stage->has_axis ? ((const int64_t *)task->state.merged.plane[PLANE_COUNT])[lane] : stage->n_used;
        if (stage->type == &stage_mean) {
            double *mean = (double *)value->data + lane;
            *mean = counts[lane] && !isnan(*mean) ? *mean / (double)counts[lane] + 0.0 : NAN;
        } else if (value->type == TYPE_I64 && !sum_to_integer(&sums, lane, (int64_t *)value->data + lane)) {
            return FAIL_IN(STATUS_INPUT, stage->site,
                           "the sum%s does not fit int64; for a float64 sum, multiply the input by 1.0",
                           stage->has_axis ? phrase(" of lane %" PRId64, lane).text : "");
        }
    }
    return STATUS_OK;
}

#define HOOKS                                                                                                \
    .options = options, .most_inputs = 1, .bind = bind, .plan = plan, .process = process, .settle = settle,  \
    .finish = finish
const StageType stage_sum = {.op = "sum", .summary = "the exact sum", HOOKS};
const StageType stage_mean = {.op = "mean", .summary = "the exact sum divided by the count", HOOKS};
