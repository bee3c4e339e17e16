// From the syntax of an expression to its nodes.
#include <string.h>

#include "stages/expr/node.h"

static Status call_index(Scope *scope, Node *const *given, Site site, Node **result) {
    assert(given[0] && given[1]);
    int rank = given[0]->shape->rank;
    int64_t axis = given[1]->literal.i;
    if (given[1]->kind != NODE_LITERAL || given[1]->type != TYPE_I64)
        return FAIL_IN(STATUS_CONFIG, site, "the second argument of index must be the number of an axis");
    if (axis < -rank || axis >= rank)
        return FAIL_IN(STATUS_INPUT, given[1]->site, "axis %lld is out of range for shape %s",
                       (long long)axis, shape_text(given[0]->shape).text);
    *result = node_index(scope, given[0], (int)(axis + rank) % rank, site);
    return STATUS_OK;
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
    for (int k = 0; k < syntax->n_operands; k++) {
        TRY(bind(scope, syntax->operands[k]));
        operands[k] = syntax->operands[k]->bound;
    }
    switch (syntax->kind) {
    case SYNTAX_NUMBER: syntax->bound = node_literal(scope, syntax->number, syntax->site); return STATUS_OK;
    case SYNTAX_NAME:
        return scope->look_up(scope, syntax->word, syntax->member, syntax->site, &syntax->bound);
    case SYNTAX_CALL:
        if (strcmp(syntax->word, "index") == 0)
            return call_index(scope, operands, syntax->site, &syntax->bound);
        return node_call(scope, syntax->word, syntax->n_operands, operands, syntax->site, &syntax->bound);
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
