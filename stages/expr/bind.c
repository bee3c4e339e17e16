// From the syntax of an expression to its nodes.
#include <string.h>

#include "stages/expr/axes.h"

static const char *const date_functions[] = {[DATE_YEAR] = "year",
                                             [DATE_MONTH] = "month",
                                             [DATE_DAY] = "day",
                                             [DATE_DAY_OF_YEAR] = "dayofyear",
                                             [DATE_HOUR] = "hour"};

Status node_date(Scope *scope, Node *time, DatePart part, const char *user, Site site, Node **node) {
    DateRule *rule = NEW(scope->arena, DateRule);
    rule->part = part;
    if (!time_units_recognised(time->units))
        return FAIL_IN(STATUS_INPUT, site,
                       "%s needs a time, with `units` such as \"days since 1850-01-01\", and this has %s",
                       user,
                       time->units ? phrase("the units \"%.100s\"", time->units).text
                                   : "no units (arithmetic and `raw` drop them)");
    if (time_units_parse(time->units, scope_calendar(scope, time->units), &rule->units) != STATUS_OK)
        return FAIL_IN(STATUS_INPUT, site, "%s: %s", user, failure_text());
    *node = node_new(scope, NODE_DATE, TYPE_I64, time->shape, site);
    (*node)->date = rule;
    (*node)->reduction = time->reduction;
    node_attach(*node, 0, time);
    return STATUS_OK;
}

bool call_takes_axis(const Syntax *call, int k) {
    return call->kind == SYNTAX_CALL && k == (strcmp(call->word, "index") == 0   ? 1
                                              : strcmp(call->word, "shift") == 0 ? 2
                                                                                 : -1);
}

static Status shift(Scope *scope, Syntax *call, Node *x) {
    const Syntax *places = call->operands[1];
    int axis = 0;
    if (places->kind != SYNTAX_NUMBER || places->number.kind == SCALAR_REAL)
        return FAIL_IN(STATUS_CONFIG, places->site,
                       "shift needs its number of places as a whole number, such as 1 or -3");
    if (call->n_operands == 3)
        TRY(axis_of_argument(scope, x, call->operands[2], &axis));
    else if (x->shape->rank != 1)
        return FAIL_IN(STATUS_INPUT, call->site, "this array has shape %s, so shift needs %s",
                       shape_text(x->shape).text,
                       x->shape->rank ? "an axis: shift(x, n, AXIS)" : "one with an axis instead");
    Node *node = call->bound = node_new(scope, NODE_SHIFT, x->type, x->shape, call->site);
    node->shift.axis = axis;
    node->shift.places = places->number.kind == SCALAR_UINT ? INT64_MAX : places->number.i;
    node->units = x->units;
    node->reduction = x->reduction;
    node_attach(node, 0, x);
    return STATUS_OK;
}

static Status call(Scope *scope, Syntax *syntax, Node *const *operands) {
    const char *word = syntax->word;
    assert(operands[0]);
    if (strcmp(word, "index") == 0) {
        int axis;
        TRY(axis_of_argument(scope, operands[0], syntax->operands[1], &axis));
        syntax->bound = node_index(scope, operands[0], axis, syntax->site);
        return STATUS_OK;
    }
    if (strcmp(word, "shift") == 0)
        return shift(scope, syntax, operands[0]);
    if (strcmp(word, "source") == 0)
        return scope->source(scope, operands[0], syntax->site, &syntax->bound);
    for (int part = 0; part < COUNT_OF(date_functions); part++)
        if (strcmp(word, date_functions[part]) == 0)
            return node_date(scope, operands[0], (DatePart)part, word, syntax->site, &syntax->bound);
    return node_call(scope, word, syntax->n_operands, operands, syntax->site, &syntax->bound);
}

// Whether the syntax is like 2008-10 or 2008-10-15, which is a subtraction.
static bool looks_like_date(const Syntax *syntax) {
    if (syntax->kind != SYNTAX_CALL || strcmp(syntax->word, "-") != 0 ||
        syntax->operands[1]->kind != SYNTAX_NUMBER)
        return false;
    const Syntax *left = syntax->operands[0];
    const char *text = left->site.value->text + left->site.offset;
    return left->kind == SYNTAX_NUMBER ? strspn(text, "0123456789") == 4 && text[4] == '-'
                                       : looks_like_date(left);
}

static void note_dates(Scope *scope, const Syntax *call, Node *const *operands) {
    for (int k = 0; call->n_operands == 2 && operands[1] && k < 2; k++)
        if (time_units_recognised(operands[k]->units) && looks_like_date(call->operands[1 - k]))
            note(scope->notes,
                 "%sin \"%.100s\", what looks like a date is a subtraction; for a range of dates give the "
                 "input `select`, or compare year(), month() and day()",
                 call->site.owner, call->site.value->text);
}

static bool parse_time(const Scope *scope, const Node *node, TimeUnits *time) {
    return time_units_recognised(node->units) &&
           time_units_parse(node->units, scope_calendar(scope, node->units), time) == STATUS_OK;
}

static void note_unlike_times(Scope *scope, const Syntax *call, Node *const *operands) {
    TimeUnits a, b;
    if (operands[0] && operands[1] && parse_time(scope, operands[0], &a) &&
        parse_time(scope, operands[1], &b) && (a.unit_ns != b.unit_ns || a.epoch != b.epoch))
        note(scope->notes,
             "%sin \"%.100s\", times in \"%.100s\" and in \"%.100s\" meet as plain numbers; scale and shift "
             "one to the other's units",
             call->site.owner, call->site.value->text, operands[0]->units, operands[1]->units);
}

static Status bind(Scope *scope, Syntax *syntax) {
    Node *operands[3] = {0};
    if (syntax->bound)
        return STATUS_OK;
    if (syntax->kind == SYNTAX_CALL && strcmp(syntax->word, "ungroup") == 0) {
        const Syntax *named = syntax->operands[0];
        return named->kind == SYNTAX_NAME
                   ? scope->ungroup(scope, named->word, named->member, named->site, &syntax->bound)
                   : FAIL_IN(STATUS_CONFIG, named->site,
                             "ungroup takes the name of a stage, or of one of its results");
    }
    for (int k = 0; k < syntax->n_operands && !call_takes_axis(syntax, k); k++) {
        TRY(bind(scope, syntax->operands[k]));
        operands[k] = syntax->operands[k]->bound;
    }
    switch (syntax->kind) {
    case SYNTAX_NUMBER: syntax->bound = node_literal(scope, syntax->number, syntax->site); return STATUS_OK;
    case SYNTAX_NAME:
        return scope->look_up(scope, syntax->word, syntax->member, syntax->site, &syntax->bound);
    case SYNTAX_CALL:
        note_dates(scope, syntax, operands);
        note_unlike_times(scope, syntax, operands);
        return call(scope, syntax, operands);
    default:
        return node_subscript(scope, operands[0], syntax->indices.items, syntax->indices.count, syntax->site,
                              &syntax->bound);
    }
}

Status node_from_text(Scope *scope, const char *owner, const Value *text, Node **node) {
    Syntax *syntax;
    TRY(syntax_parse(scope->arena, owner, text, &syntax));
    TRY(bind(scope, syntax));
    *node = syntax->bound;
    if ((*node)->depth > MAX_DEPTH)
        return FAIL_IN(STATUS_CONFIG, syntax->site, "more than %d operations feed one another", MAX_DEPTH);
    return STATUS_OK;
}
