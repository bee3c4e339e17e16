// Functions and operators: their names and the types that they give.
#include <string.h>

#include "stages/expr/node.h"

typedef enum {
    GIVES_NUMBER,     // int64 from integers, else float64
    GIVES_SAME_FLOAT, // likewise, but float32 from float32 alone
    GIVES_REAL,
    GIVES_INTEGER, // and takes only integers
    GIVES_INT64,   // from anything
    GIVES_TRUTH,
} Typing;

// Makes a function out of others.
typedef Status (*Expansion)(Scope *scope, Node *const *operands, Site site, Node **result);

typedef struct {
    const char *word;
    int n_operands;
    NodeKind kind;
    MapOp op;
    Typing typing;
    bool swaps; // a > b is b < a
    Expansion expand;
} Function;

static Status clip(Scope *scope, Node *const *operands, Site site, Node **result) {
    TRY(node_call(scope, "maximum", 2, operands, site, result));
    return node_call(scope, "minimum", 2, (Node *[]){*result, operands[2]}, site, result);
}

// An infinity less itself is missing.
static Status is_finite(Scope *scope, Node *const *operands, Site site, Node **result) {
    Node *x = operands[0];
    if (type_is_float(x->type))
        TRY(node_call(scope, "-", 2, (Node *[]){x, x}, site, &x));
    TRY(node_call(scope, "ismissing", 1, (Node *[]){x}, site, &x));
    return node_call(scope, "not", 1, (Node *[]){x}, site, result);
}

static Status multiply(Scope *scope, Node *x, double factor, Site site, Node **result) {
    return node_call(scope, "*", 2, (Node *[]){x, node_literal(scope, scalar_real(factor), site)}, site,
                     result);
}

static Status radians(Scope *scope, Node *const *operands, Site site, Node **result) {
    return multiply(scope, operands[0], M_PI / 180, site, result);
}

static Status degrees(Scope *scope, Node *const *operands, Site site, Node **result) {
    return multiply(scope, operands[0], 180 / M_PI, site, result);
}

#define ARITHMETIC(text, n, code, gives)                                                                     \
    .word = (text), .n_operands = (n), .kind = NODE_MAP, .op = (code), .typing = (gives)
#define LOGIC(text, n, node) .word = (text), .n_operands = (n), .kind = (node), .typing = GIVES_TRUTH

static const Function functions[] = {
    {ARITHMETIC("+", 2, MAP_ADD, GIVES_NUMBER)},
    {ARITHMETIC("-", 2, MAP_SUBTRACT, GIVES_NUMBER)},
    {ARITHMETIC("*", 2, MAP_MULTIPLY, GIVES_NUMBER)},
    {ARITHMETIC("%", 2, MAP_MODULO, GIVES_NUMBER)},
    {ARITHMETIC("//", 2, MAP_FLOOR_DIVIDE, GIVES_NUMBER)},
    {ARITHMETIC("/", 2, MAP_DIVIDE, GIVES_REAL)},
    {ARITHMETIC("**", 2, MAP_POWER, GIVES_REAL)},
    {ARITHMETIC("&", 2, MAP_AND, GIVES_INTEGER)},
    {ARITHMETIC("|", 2, MAP_OR, GIVES_INTEGER)},
    {ARITHMETIC("xor", 2, MAP_XOR, GIVES_INTEGER)},
    {ARITHMETIC("<<", 2, MAP_SHIFT_LEFT, GIVES_INTEGER)},
    {ARITHMETIC(">>", 2, MAP_SHIFT_RIGHT, GIVES_INTEGER)},
    {ARITHMETIC("<", 2, MAP_LESS, GIVES_TRUTH)},
    {ARITHMETIC("<=", 2, MAP_LESS_EQUAL, GIVES_TRUTH)},
    {ARITHMETIC(">", 2, MAP_LESS, GIVES_TRUTH), .swaps = true},
    {ARITHMETIC(">=", 2, MAP_LESS_EQUAL, GIVES_TRUTH), .swaps = true},
    {ARITHMETIC("==", 2, MAP_EQUAL, GIVES_TRUTH)},
    {ARITHMETIC("!=", 2, MAP_DIFFERENT, GIVES_TRUTH)},
    {ARITHMETIC("negate", 1, MAP_NEGATE, GIVES_SAME_FLOAT)},
    {ARITHMETIC("abs", 1, MAP_ABS, GIVES_SAME_FLOAT)},
    {ARITHMETIC("minimum", 2, MAP_MINIMUM, GIVES_SAME_FLOAT)},
    {ARITHMETIC("maximum", 2, MAP_MAXIMUM, GIVES_SAME_FLOAT)},
    {ARITHMETIC("floor", 1, MAP_FLOOR, GIVES_NUMBER)},
    {ARITHMETIC("ceil", 1, MAP_CEIL, GIVES_NUMBER)},
    {ARITHMETIC("round", 1, MAP_ROUND, GIVES_NUMBER)},
    {ARITHMETIC("int", 1, MAP_TRUNCATE, GIVES_INT64)},
    {ARITHMETIC("sqrt", 1, MAP_SQRT, GIVES_REAL)},
    {ARITHMETIC("log", 1, MAP_LOG, GIVES_REAL)},
    {ARITHMETIC("log2", 1, MAP_LOG2, GIVES_REAL)},
    {ARITHMETIC("log10", 1, MAP_LOG10, GIVES_REAL)},
    {ARITHMETIC("exp", 1, MAP_EXP, GIVES_REAL)},
    {ARITHMETIC("sin", 1, MAP_SIN, GIVES_REAL)},
    {ARITHMETIC("cos", 1, MAP_COS, GIVES_REAL)},
    {ARITHMETIC("tan", 1, MAP_TAN, GIVES_REAL)},
    {ARITHMETIC("arcsin", 1, MAP_ARCSIN, GIVES_REAL)},
    {ARITHMETIC("arccos", 1, MAP_ARCCOS, GIVES_REAL)},
    {ARITHMETIC("arctan", 1, MAP_ARCTAN, GIVES_REAL)},
    {ARITHMETIC("arctan2", 2, MAP_ARCTAN2, GIVES_REAL)},
    {ARITHMETIC("sinh", 1, MAP_SINH, GIVES_REAL)},
    {ARITHMETIC("cosh", 1, MAP_COSH, GIVES_REAL)},
    {ARITHMETIC("tanh", 1, MAP_TANH, GIVES_REAL)},
    {ARITHMETIC("hypot", 2, MAP_HYPOT, GIVES_REAL)},
    {"radians", 1, .expand = radians},
    {"degrees", 1, .expand = degrees},
    {"clip", 3, .expand = clip},
    {"isfinite", 1, .expand = is_finite},
    {LOGIC("and", 2, NODE_AND)},
    {LOGIC("or", 2, NODE_OR)},
    {LOGIC("not", 1, NODE_NOT)},
    {LOGIC("ismissing", 1, NODE_IS_MISSING)},
    {.word = "index", .n_operands = 2, .kind = NODE_INDEX},
    {.word = "shift", .n_operands = 3, .kind = NODE_SHIFT},
    {.word = "source", .n_operands = 1, .kind = NODE_INPUT},
    {.word = "year", .n_operands = 1, .kind = NODE_DATE},
    {.word = "month", .n_operands = 1, .kind = NODE_DATE},
    {.word = "day", .n_operands = 1, .kind = NODE_DATE},
    {.word = "dayofyear", .n_operands = 1, .kind = NODE_DATE},
    {.word = "hour", .n_operands = 1, .kind = NODE_DATE},
    {.word = "ungroup", .n_operands = 1, .kind = NODE_TAKE},
    {.word = "where", .n_operands = 3, .kind = NODE_CHOOSE, .typing = GIVES_SAME_FLOAT},
};

// What other languages call them.
static const char *const other_names[][2] = {
    {"isnan", "ismissing"}, {"asin", "arcsin"},     {"acos", "arccos"},     {"atan", "arctan"},
    {"atan2", "arctan2"},   {"deg2rad", "radians"}, {"rad2deg", "degrees"}, {"rint", "round"},
    {"trunc", "int"},       {"ln", "log"}};

static Status find_function(const char *word, int n_operands, Site site, const Function **found) {
    Suggestion nearest = {.word = word};
    for (const Function *function = functions; function < functions + COUNT_OF(functions); function++) {
        *found = function;
        if (strcmp(function->word, word) == 0 && function->n_operands == n_operands)
            return STATUS_OK;
        if (strcmp(function->word, word) == 0 && function->kind == NODE_SHIFT)
            return n_operands == 2
                       ? STATUS_OK
                       : FAIL_IN(STATUS_CONFIG, site,
                                 "shift takes 2 or 3 arguments, as in shift(x, 1, AXIS), not %d", n_operands);
        if (strcmp(function->word, word) == 0)
            return FAIL_IN(STATUS_CONFIG, site, "%s takes %d argument%s, not %d", word, function->n_operands,
                           function->n_operands == 1 ? "" : "s", n_operands);
        if (is_valid_name(function->word))
            suggestion_offer(&nearest, function->word);
    }
    for (int k = 0; k < COUNT_OF(other_names); k++)
        nearest.best = strcmp(word, other_names[k][0]) == 0 ? other_names[k][1] : nearest.best;
    return FAIL_IN(STATUS_CONFIG, site, "unknown function \"%s\"%s", word, suggestion_hint(&nearest).text);
}

Status function_check(const char *word, int n_operands, Site site) {
    const Function *function;
    return find_function(word, n_operands, site, &function);
}

static Status result_type(const Function *function, Node *const *operands, Site site, ElemType *type) {
    bool integers = true, singles = true;
    assert(function->n_operands <= 3);
    for (int k = function->kind == NODE_CHOOSE; k < function->n_operands; k++) {
        integers &= !type_is_float(operands[k]->type);
        singles &= operands[k]->type == TYPE_F32;
    }
    if (function->typing == GIVES_INTEGER && !integers)
        return FAIL_IN(STATUS_INPUT, site, "%s takes integers, and an operand here is a float; %s",
                       function->word,
                       function->op == MAP_AND  ? "to combine conditions write `and`"
                       : function->op == MAP_OR ? "to combine conditions write `or`"
                                                : "int() converts it");
    if (function->typing == GIVES_TRUTH)
        *type = TYPE_U8;
    else if (function->typing == GIVES_INT64 || (function->typing != GIVES_REAL && integers))
        *type = TYPE_I64;
    else
        *type = function->typing == GIVES_SAME_FLOAT && singles ? TYPE_F32 : TYPE_F64;
    return STATUS_OK;
}

Status node_call(Scope *scope, const char *word, int n_operands, Node *const *given, Site site,
                 Node **result) {
    const Function *function;
    TRY(find_function(word, n_operands, site, &function));
    if (function->expand)
        return function->expand(scope, given, site, result);
    Node *operands[3] = {given[0], given[n_operands > 1], given[n_operands - 1]};
    assert(operands[0] && operands[1]);
    if (function->swaps)
        operands[0] = operands[1], operands[1] = given[0];
    // As in NumPy, so that x == 0.1 finds the float32 nearest to 0.1.
    for (int k = 0; function->kind == NODE_MAP && function->typing == GIVES_TRUTH && k < 2; k++)
        if (operands[k]->kind == NODE_LITERAL && operands[!k]->type == TYPE_F32)
            operands[k] = node_literal(scope, scalar_round_to_f32(operands[k]->literal), operands[k]->site);
    bool squares = function->op == MAP_POWER && operands[1]->kind == NODE_LITERAL &&
                   scalar_to_real(operands[1]->literal) == 2;
    bool is_whole_already =
        function->op >= MAP_FLOOR && function->op <= MAP_TRUNCATE && !type_is_float(operands[0]->type);

    ElemType type;
    Reduction reduction;
    TRY(result_type(function, operands, site, &type));
    TRY(node_broadcast_together(scope, operands, n_operands, site, &reduction));
    Node *node = *result = node_new(scope, function->kind, type, operands[0]->shape, site);
    node->op = squares ? MAP_MULTIPLY : is_whole_already ? MAP_COPY : function->op;
    node->reduction = reduction;
    for (int k = 0; k < n_operands; k++)
        node_attach(node, k, operands[squares ? 0 : k]);
    return STATUS_OK;
}
