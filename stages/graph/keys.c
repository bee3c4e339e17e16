#include "stages/graph/keys.h"

#include "stages/aggregate/aggregate.h"
#include "stages/graph/bins.h"
#include "stages/graph/materialize.h"
#include "stages/graph/operands.h"

const Option key_options[] = {
    {"value", OPTION_EXPRESSION, "what to group by", .required = true},
    {"bins", OPTION_INTEGER, "group by this many bins, instead of by distinct values", .excludes = "edges"},
    {"range", OPTION_EXPRESSION, "[low, high] of the bins", .list_depth = 1, .excludes = "edges"},
    {"spacing", OPTION_CHOICE, "of the edges", .choices = "linear|log", .excludes = "edges"},
    {"edges", OPTION_NUMBER, "the increasing edges themselves", .list_depth = 1},
    {"every", OPTION_CHOICE, "group a time by these calendar periods",
     .choices = "year|season|month|day|hour"},
    {"name", OPTION_TEXT, "of the groups' axis"},
    {0},
};

// The edges of bins: a stage with no elements to speak of.

static Status plan_edges(Task *task) {
    return bins_check(task, task->stage->parameters);
}

static Status finish_edges(Task *task) {
    bins_write_edges(task, task->stage->parameters, &task->stage->results[0]);
    return STATUS_OK;
}

static Status add_edges(Graph *graph, Node *value, Site site, BinOptions options, Result **edges) {
    static const StageType type = {
        .op = "edges", .works_on_host = true, .plan = plan_edges, .finish = finish_edges};
    Stage *stage = helper_new(graph, &type, node_literal(&graph->scope, scalar_int(0), site));
    Bins *bins = NEW(graph->arena, Bins);
    stage->parameters = bins;
    TRY(bins_bind(graph, stage, 0, options, value, bins));
    *edges = bins_add_edges(stage, bins, "key_edges", value->units);
    PUSH(graph->arena, graph->stages, stage);
    return STATUS_OK;
}

static Status plan_binning(Task *task) {
    task->host_bytes = bins_rule_bytes(task->stage->lookup->result, task->stage->operands[0]->type);
    return STATUS_OK;
}

static Status begin_binning(Task *task) {
    task->own = NEW(task->arena, BinRule);
    return bins_make_rule(task, task->stage->lookup->result, task->stage->operands[0]->type, task->own);
}

static Status process_binning(Work *work) {
    BinArgs args = {work->count,
                    work->in[0],
                    *(const BinRule *)work->task->own,
                    false,
                    true,
                    NO_GROUP,
                    work->out[OUTPUT_VALUE]};
    return LAUNCH(work, bin, &args);
}

static const StageType stage_binning = {
    .op = "bins", .plan = plan_binning, .begin = begin_binning, .process = process_binning};

// Distinct values.

static Result *add_distinct(Graph *graph, Node *value, Site site) {
    static const StageType type = {.op = "keys"};
    Stage *stage = helper_new(graph, &type, value);
    // The node of a bare name has the site of its definition.
    stage->name = arena_format(graph->arena, "keys of %.60s", site.value->text);
    stage->site = site;
    stage->owner = site.owner;
    stage->aggregate = &aggregate_distinct;
    stage->columns = COLUMN_OPERANDS;
    Result *keys = stage_add_result(stage, "keys", value->type, &(Shape){1, {scope_new_size(&graph->scope)}});
    keys->units = value->units;
    PUSH(graph->arena, graph->stages, stage);
    return keys;
}

// Calendar periods are told apart by the hour at which they start, and labelled in the time's own units.

static Status finish_periods(Task *task) {
    const Result *hours = task->stage->lookup->result, *starts = &task->stage->results[0];
    const TimeUnits *units = task->stage->parameters, from = {units->calendar, DAY_NS / 24};
    for (int64_t i = 0; i < starts->shape.extent[0]; i++) {
        Scalar hour = scalar_load(hours->type, hours->data, i);
        double start = time_convert(&from, units, hour) + 0.0;
        int64_t day, microsecond;
        // Far from the epoch the nearest float64 may lie in the period before.
        bool is_early = time_to_day(units, scalar_real(start), &day, &microsecond) &&
                        24 * day + microsecond / (DAY_NS / 24000) < hour.i;
        ((double *)starts->data)[i] = is_early ? nextafter(start, INFINITY) : start;
    }
    return STATUS_OK;
}

static Result *add_periods(Graph *graph, Result *hours, const DateRule *rule, const char *units, Site site) {
    static const StageType type = {.op = "periods", .works_on_host = true, .finish = finish_periods};
    Result *starts = helper_derive(graph, &type, hours, &hours->shape, site);
    starts->stage->parameters = &rule->units;
    starts->name = hours->name;
    starts->units = units;
    return starts;
}

// The places of a table for that many keys: a power of two, with half of them or more to spare.
static int64_t table_places(int64_t count) {
    return (int64_t)4 << (63 - __builtin_clzll((uint64_t)count | 1));
}

static Status plan_look_up(Task *task) {
    int64_t count = shape_count(&task->stage->lookup->result->shape);
    task->host_bytes = 8 * count + 4 * table_places(count);
    return STATUS_OK;
}

static Status begin_look_up(Task *task) {
    static const char purpose[] = "the table of a key's values";
    const Result *values = task->stage->lookup->result;
    int64_t count = shape_count(&values->shape), places = table_places(count);
    uint64_t *keys;
    int32_t *numbers;
    TRY(pool_alloc(task->pool, ON_HOST, 8 * count, purpose, &keys));
    TRY(pool_alloc(task->pool, ON_HOST, 4 * places, purpose, &numbers));
    for (int64_t i = 0; i < count; i++)
        keys[i] = key_of(values->type, scalar_load(values->type, values->data, i));
    KeyTable *table = task->own = NEW(task->arena, KeyTable);
    *table = (KeyTable){keys, numbers, count ? keys[0] : 0, (uint64_t)places - 1};
    table->is_dense = count && keys[count - 1] - keys[0] < (uint64_t)places;
    table->tag_bits = table->is_dense ? 0 : (int32_t)(INT32_MAX & -(places / 2));
    memset(numbers, NO_GROUP, (size_t)places * 4);
    for (int64_t i = 0; i < count; i++) {
        uint64_t place = first_place(table, keys[i]);
        int32_t tag = tag_of_key(table, keys[i]);
        for (; numbers[place] != NO_GROUP; place = (place + 1) & table->mask)
            numbers[place] -= (numbers[place] & table->tag_bits) == tag ? tag : 0;
        numbers[place] = (int32_t)i | tag;
    }
    TRY(pool_upload(task->pool, keys, 8 * count, purpose, &table->keys));
    return pool_upload(task->pool, numbers, 4 * places, purpose, &table->numbers);
}

static Status process_look_up(Work *work) {
    LookUpArgs args = {work->count, work->in[0], *(const KeyTable *)work->task->own, work->out[OUTPUT_VALUE]};
    return LAUNCH(work, look_up, &args);
}

static const StageType stage_look_up = {
    .op = "ids", .plan = plan_look_up, .begin = begin_look_up, .process = process_look_up};

// The stage is in no sweep of its own: it runs only where its stream is used.
static Node *ids_of(Graph *graph, const StageType *type, Node *value, Result *scale) {
    Stage *stage = helper_new(graph, type, value);
    stage->lookup = result_node(&graph->scope, scale);
    stage->columns = COLUMN_OPERANDS;
    Result *ids = stage_add_streamed_result(&graph->scope, stage, "ids", TYPE_I32);
    ids->output = OUTPUT_VALUE;
    ids->is_unwritten = true;
    ids->reduction = value->reduction;
    result_stream(&graph->scope, ids);
    return ids->node;
}

const char *key_axis_name(Arena *arena, const Value *given) {
    const Value *text = given->kind == VALUE_MAP ? value_get(given, "value") : given,
                *name = value_get(given, "name");
    Syntax *syntax;
    if (name && name->kind == VALUE_TEXT)
        return name->text;
    if (!text || text->kind != VALUE_TEXT || syntax_parse(arena, "", text, &syntax) != STATUS_OK ||
        !syntax->word || !is_valid_name(syntax->word) ||
        (syntax->kind == SYNTAX_CALL && strcmp(syntax->word, "negate") == 0))
        return "group";
    return syntax->member ? syntax->member : syntax->word;
}

Status key_bind(Graph *graph, Stage *stage, const Value *given, GroupKey *key) {
    const Value *text = given->kind == VALUE_MAP ? value_get(given, "value") : given,
                *every = value_get(given, "every");
    BinOptions options = {value_get(given, "bins"), value_get(given, "range"), value_get(given, "spacing"),
                          value_get(given, "edges")};
    bool has_bins = options.bins || options.range || options.spacing || options.edges;
    Site site = {stage->owner, text, 0};
    Node *value;
    TRY(node_from_text(&graph->scope, stage->owner, text, &value));
    if (every && has_bins)
        return FAIL_AT(STATUS_CONFIG, every->at, "%sgive \"every\" or bins, not both", stage->owner);
    const char *units = value->units;
    if (every)
        TRY(node_date(&graph->scope, value, (DatePart)(START_OF_YEAR + every->number.i), "`every`", site,
                      &value));
    const DateRule *periods = every ? value->date : NULL;
    key->is_period = periods != NULL;
    operand_prepare(graph, value);
    // A key that many elements share is read once, and so are its ids.
    bool repeats = shape_count(value->shape) < shape_count(&stage->shape);
    if (repeats)
        operand_keep_small_inputs(graph, value);
    if (has_bins)
        TRY(add_edges(graph, value, site, options, &key->scale));
    else
        key->scale = add_distinct(graph, value, site);
    key->extent = key->scale->shape.extent[0] - has_bins;
    key->ids = ids_of(graph, has_bins ? &stage_binning : &stage_look_up, value, key->scale);
    if (periods)
        key->scale = add_periods(graph, key->scale, periods, units, site);
    key->scale->is_key = true;
    key->scale->axis_name = key_axis_name(graph->arena, given);
    if (repeats && shape_count(value->shape) <= graph_spare_bytes(graph) / 5)
        key->ids = materialize(graph, key->ids);
    return operand_line_up(graph, stage, site, true, &key->ids);
}
