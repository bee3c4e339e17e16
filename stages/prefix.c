// prefix-max and prefix-min: the best element so far along each lane.
//
// The carry holds one entry for each lane that is under way. In C order those are the lanes of one
// outer position, so it is indexed by inner position alone. A tile with several outer positions
// holds whole lanes, and does not touch it.
#include "stages/graph/graph.h"
#include "stages/graph/operands.h"
#include "stages/task/compaction.h"

extern const StageType stage_prefix_min;

static const Option options[] = {
    OPTION_OP,
    OPTION_INPUT,
    OPTION_WHERE,
    OPTION_AXIS,
    {"exclusive", OPTION_BOOLEAN, "hold the best strictly before each position", .fallback = "false"},
    {"save", OPTION_CHOICE, "write every position, or only the elements that beat all before them",
     .choices = "values|records|none", .fallback = "values", .list_depth = 1},
    OPTIONS_OF_FORMAT,
    {0},
};

typedef struct {
    bool exclusive;
    Compaction records;
} Prefix;

static Status bind(Graph *graph, Stage *stage) {
    Scope *scope = &graph->scope;
    Prefix *prefix = NEW(graph->arena, Prefix);
    Node *input = stage->operands[0];
    stage->parameters = prefix;
    TRY(stage_check_scan_axes(stage));
    TRY(operand_bind_where(graph, stage));
    stage->columns = COLUMN_OPERANDS;
    stage->leaves_gaps = prefix->exclusive = option_is_set(stage->options, "exclusive");

    Result *values = stage_add_scanned_result(scope, stage, input->type, input->units);
    values->may_be_missing = true;
    values->fills_high = stage->type == &stage_prefix_min;
    values->is_unwritten = !option_has(stage->options, "save", "values");
    if (option_has(stage->options, "save", "records")) {
        Compaction *records = &prefix->records;
        records->indices = stage_add_compacted_result(scope, stage, "record_indices", TYPE_I64);
        records->indices->is_positions = true;
        records->values = stage_add_compacted_result(scope, stage, "record_values", input->type);
        records->values->units = input->units;
        records->values->positions = records->indices;
        records->plus_zero = true;
    }
    return STATUS_OK;
}

// The carry has this many best values, and then as many flags.
static int64_t carry_length(const Stage *stage) {
    return max64(1, shape_span(&stage->shape, stage->axis_first + stage->axis_count, stage->shape.rank));
}

static Status plan(Task *task) {
    const Prefix *prefix = task->stage->parameters;
    int size = type_size(task->stage->operands[0]->type);
    task->carries[TICKET_SCAN] = (Carry){size_mul(carry_length(task->stage), size + 1), ON_DEVICE};
    task->scratch_per_element = size + 1 + compaction_is_used(&prefix->records, task);
    compaction_plan(&prefix->records, task);
    return STATUS_OK;
}

static Status process(Work *work) {
    Task *task = work->task;
    const Stage *stage = task->stage;
    const Prefix *prefix = stage->parameters;
    int size = type_size(work->in[0].type);
    uint8_t *carry = task->carries[TICKET_SCAN].data;
    ScanArgs scan = {.in = work->in[0],
                     .flip = stage->type == &stage_prefix_min,
                     .exclusive = prefix->exclusive,
                     .carry_best = carry,
                     .carry_seen = carry + carry_length(stage) * size,
                     .values = work->out[OUTPUT_VALUE],
                     .valid = work->out[OUTPUT_MASK]};
    scan.segment_best = work_scratch(work, work->count * size);
    scan.segment_flags = work_scratch(work, work->count);
    scan.records = compaction_is_used(&prefix->records, task) ? work_scratch(work, work->count) : NULL;
    work_lanes(work, &scan.lanes);
    scan.starts_lanes = scan.lanes.along.base == 0;
    scan.ends_lanes = scan.lanes.along.base + scan.lanes.length == stage_lane_length(stage);
    scan.lanes.kept.base %= carry_length(stage);

    TRY(LAUNCH(work, scan_summarize, &scan));
    TRY(work->ops->wait_ticket(work, TICKET_SCAN));
    TRY(LAUNCH(work, scan_advance, &scan));
    TRY(work->ops->pass_ticket(work, TICKET_SCAN));
    TRY(LAUNCH(work, scan_apply, &scan));
    return compaction_append(&prefix->records, work, scan.records);
}

static Status finish(Task *task) {
    compaction_finish(&((const Prefix *)task->stage->parameters)->records, task);
    return STATUS_OK;
}

#define HOOKS                                                                                                \
    .options = options, .most_inputs = 1, .bind = bind, .plan = plan, .process = process, .finish = finish
const StageType stage_prefix_max = {
    .op = "prefix-max", .summary = "the running maximum, or its records", HOOKS};
const StageType stage_prefix_min = {
    .op = "prefix-min", .summary = "the running minimum, or its records", HOOKS};
