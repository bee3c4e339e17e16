// prefix-max and prefix-min: the best element so far along each lane.
//
// The carry holds one entry for each lane that is under way. In C order those are the lanes of one
// outer position, so it is indexed by inner position alone. A tile with several outer positions
// holds whole lanes, and does not touch it.
#include "stages/packer.h"

extern const StageType stage_prefix_min;

static const Option options[] = {
    OPTION_OP,
    OPTION_INPUT,
    OPTION_WHERE,
    OPTION_AXIS,
    {"exclusive", OPTION_BOOLEAN, "hold the best strictly before each position", .fallback = "false"},
    {"save", OPTION_CHOICE, "write every position, or only the elements that beat all before them",
     .choices = "values|records|none", .fallback = "values", .list_depth = 1},
    {0},
};

typedef struct {
    bool exclusive;
    Result *values;
    Packer records;
} Prefix;

static Status bind(Graph *graph, Stage *stage) {
    Prefix *prefix = stage->parameters = NEW(graph->arena, Prefix);
    Node *input = stage->operands[0];
    TRY(stage_bind_operand(graph, stage, "where", &stage->where));
    prefix->exclusive = option_is_set(stage->options, "exclusive");
    if (option_has(stage->options, "save", "values")) {
        prefix->values = stage_add_saved_result(graph, stage, "values", input->type, &stage->shape);
        prefix->values->units = input->units;
    }
    if (option_has(stage->options, "save", "records")) {
        prefix->records.indices = stage_add_saved_result(graph, stage, "record_indices", TYPE_I64, NULL);
        prefix->records.values = stage_add_saved_result(graph, stage, "record_values", input->type, NULL);
        prefix->records.values->units = input->units;
        prefix->records.values->positions = prefix->records.indices;
        prefix->records.plus_zero = true;
    }
    stage->only_counts = stage->n_results == 0;
    // Along the first axis alone, any grid of tiles taken in order meets each lane in order.
    stage->needs_slabs |= stage->axis_first > 0 || stage->axis_count > 1;

    Node *scan = stage->value = node_new(graph, NODE_SCAN, input->type, input->shape, stage->site);
    scan->stage = stage;
    scan->units = input->units;
    scan->reduction = input->reduction;
    node_attach(scan, 0, node_filter(graph, input, stage->where));
    return STATUS_OK;
}

static Status plan(Task *task) {
    const Stage *stage = task->stage;
    const Prefix *prefix = stage->parameters;
    ElemType type = stage->operands[0]->type;
    int64_t inner = shape_span(&stage->shape, stage->axis_first + stage->axis_count, stage->shape.rank);
    task->spec = (StateSpec){.rule = MERGE_CARRY, .length = inner, .type = type};
    task->takes_tickets = true;
    task->scratch_per_element = type_size(type) + 1;
    if (!task->is_replay) {
        task->scratch_per_element +=
            (prefix->values ? type_size(type) : 0) + packer_is_used(&prefix->records);
        packer_plan(&prefix->records, task);
    }
    return STATUS_OK;
}

static Status process(Work *work) {
    Task *task = work->task;
    const Stage *stage = task->stage;
    Prefix *prefix = stage->parameters;
    bool saves_values = prefix->values && !task->is_replay,
         saves_records = packer_is_used(&prefix->records) && !task->is_replay;

    Planes carry = state_planes(&task->state, work->worker);
    int64_t values_bytes = work->count * type_size(work->in[0].type);
    ScanArgs scan = {.in = work->in[0],
                     .flip = stage->type == &stage_prefix_min,
                     .exclusive = prefix->exclusive,
                     .carry_best = carry.plane[0],
                     .carry_seen = carry.plane[1],
                     .valid = work->out_valid};
    scan.part_best = work_scratch(work, values_bytes);
    scan.part_flags = work_scratch(work, work->count);
    scan.values = saves_values && !work->out ? work_scratch(work, values_bytes) : work->out;
    scan.records = saves_records ? work_scratch(work, work->count) : NULL;
    work_lanes(work, &scan.lanes);
    int64_t lane_length = shape_span(&stage->shape, stage->axis_first, stage->axis_first + stage->axis_count);
    scan.starts_lanes = scan.lanes.along.base == 0;
    scan.ends_lanes = scan.lanes.along.base + scan.lanes.length == lane_length;
    scan.lanes.kept.base %= task->spec.length;

    TRY(LAUNCH(work, scan_summarize, &scan));
    TRY(work->ops->wait_ticket(work, TICKET_CARRY));
    TRY(LAUNCH(work, scan_advance, &scan));
    TRY(work->ops->pass_ticket(work, TICKET_CARRY));
    TRY(LAUNCH(work, scan_apply, &scan));

    if (saves_records)
        TRY(packer_append(&prefix->records, work, scan.records));
    return saves_values ? work_save_tile(work, prefix->values, scan.values) : STATUS_OK;
}

static Status finish(Task *task) {
    packer_finish(&((Prefix *)task->stage->parameters)->records, task);
    return STATUS_OK;
}

#define HOOKS                                                                                                \
    .options = options, .most_inputs = 1, .bind = bind, .plan = plan, .process = process, .finish = finish
const StageType stage_prefix_max = {
    .op = "prefix-max", .summary = "the running maximum, or its records", HOOKS};
const StageType stage_prefix_min = {
    .op = "prefix-min", .summary = "the running minimum, or its records", HOOKS};
