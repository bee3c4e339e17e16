#include "stages/graph/window.h"

#include "stages/graph/operands.h"

static Complaint *overflow_of(Graph *graph, const Stage *stage) {
    Complaint overflow = {stage->site,
                          "a sum does not fit int64; for a float64 sum, multiply the input by 1.0"};
    return arena_copy(graph->arena, &overflow, sizeof overflow);
}

Status running_bind(Graph *graph, Stage *stage, Running running, const char *units) {
    TRY(operand_bind_where(graph, stage));
    Node *input = stage->operands[0];
    bool counts = running.variant == RUNNING_COUNT,
         adds_integers = running.variant == RUNNING_SUM && !type_is_float(input->type);
    stage->parameters = arena_copy(graph->arena, &running, sizeof running);
    stage->columns = (counts ? COLUMN_FLAGS : 0) | (!counts || running.extreme ? COLUMN_OPERANDS : 0);
    stage->overflow = adds_integers ? overflow_of(graph, stage) : NULL;
    stage->leaves_gaps = true;

    Result *values = stage_add_scanned_result(&graph->scope, stage,
                                              running.extreme           ? input->type
                                              : counts || adds_integers ? TYPE_I64
                                                                        : TYPE_F64,
                                              units);
    values->may_be_missing = running.min_count > 0;
    values->fills_high = running.extreme == WINDOW_MIN;
    values->is_unwritten = option_has(stage->options, "save", "none");
    return STATUS_OK;
}

static const Value *window_key(const Stage *stage, const char **key) {
    static const char *const keys[] = {"window", "center", "min-count"};
    for (int k = 0; k < COUNT_OF(keys); k++)
        if (value_get(stage->options, *key = keys[k]))
            return value_get(stage->options, *key);
    return NULL;
}

bool window_is_asked(const Stage *stage) {
    const char *key;
    return window_key(stage, &key);
}

static Status check_options(const Stage *stage) {
    static const char *const excluded[] = {"by", "block", "weights"};
    const char *key;
    const Value *window = window_key(stage, &key), *least = value_get(stage->options, "min-count"),
                *axis = value_get(stage->options, "axis");
    if (!value_get(stage->options, "window"))
        return FAIL_AT(STATUS_CONFIG, window->at, "%s\"%s\" needs \"window\"", stage->owner, key);
    for (int k = 0; k < COUNT_OF(excluded); k++)
        if (value_get(stage->options, excluded[k]))
            return FAIL_AT(STATUS_CONFIG, window->at, "%sgive \"window\" or \"%s\", not both", stage->owner,
                           excluded[k]);
    if (window->number.i < 1)
        return FAIL_AT(STATUS_CONFIG, window->at, "%s\"window\" must be 1 or more, not %s", stage->owner,
                       window->text);
    if (least && (least->number.i < 0 || least->number.i > window->number.i))
        return FAIL_AT(STATUS_CONFIG, least->at, "%s\"min-count\" must be from 0 to the window's %s, not %s",
                       stage->owner, window->text, least->text);
    if (option_has(stage->options, "save", "indices"))
        return FAIL_AT(STATUS_CONFIG, value_get(stage->options, "save")->at,
                       "%swith \"window\", \"save\" is values or none", stage->owner);
    if (axis && stage->axis_count != 1)
        return FAIL_AT(STATUS_CONFIG, axis->at, "%sa window moves along one axis", stage->owner);
    if (stage->axis_count != 1)
        return FAIL_AT(STATUS_INPUT, window->at, "%sthe input has shape %s, so a window needs %s",
                       stage->owner, shape_text(&stage->shape).text,
                       stage->shape.rank ? "an \"axis\" to move along" : "an array instead");
    return STATUS_OK;
}

Status window_bind(Graph *graph, Stage *stage, Running running, const char *units) {
    TRY(check_options(stage));
    const Value *least = value_get(stage->options, "min-count");
    int64_t length = value_get(stage->options, "window")->number.i;
    stage->lookahead = option_is_set(stage->options, "center") ? (length - 1) / 2 : 0;
    running.behind = length - 1 - stage->lookahead;
    running.min_count = running.variant == RUNNING_COUNT && !running.extreme
                            ? 0
                            : max64(least ? least->number.i : length,
                                    running.variant == RUNNING_SUM ? 0 : size_add(running.ddof, 1));
    StageType type = *stage->type;
    type.plan = running_plan, type.process = running_process, type.finish = NULL;
    stage->type = arena_copy(graph->arena, &type, sizeof type);
    return running_bind(graph, stage, running, units);
}
