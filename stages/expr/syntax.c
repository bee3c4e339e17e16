#include "stages/expr/syntax.h"

#include <ctype.h>
#include <stdarg.h>
#include <string.h>

#include "base/shape.h"

typedef struct {
    Arena *arena;
    Site site; // of the next token
    const char *text;
    int nesting;
} Parser;

void failure_set_in(Site site, const char *format, ...) {
    char text[FAILURE_TEXT_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    Location at = site.value->at;
    at.column += site.value->quoted + site.offset;
    int shown_from = site.offset > 120 ? site.offset - 60 : 0;
    failure_set_at(at, "%s%s (column %d of \"%s%.160s\")", site.owner, text, site.offset + 1,
                   shown_from ? "..." : "", site.value->text + shown_from);
}

static size_t word_length(const char *text) {
    size_t length = 0;
    while (text[length] == '_' || (isascii(text[length]) && isalnum(text[length])))
        length++;
    return isdigit((unsigned char)*text) ? 0 : length;
}

bool is_valid_name(const char *name) {
    static const char *const reserved[] = {"and", "or", "not", "None"};
    for (int i = 0; i < COUNT_OF(reserved); i++)
        if (strcmp(name, reserved[i]) == 0)
            return false;
    return *name && name[word_length(name)] == '\0';
}

static const char *rest(const Parser *parser) {
    return parser->text + parser->site.offset;
}

static void skip(Parser *parser, size_t length) {
    parser->site.offset += (int)(length + strspn(rest(parser) + length, " \t\r\n"));
}

static bool accept(Parser *parser, const char *token) {
    size_t length = strlen(token);
    if (strncmp(rest(parser), token, length) != 0 ||
        (word_length(token) && word_length(rest(parser)) != length))
        return false;
    skip(parser, length);
    return true;
}

static Status unexpected(const Parser *parser, const char *wanted) {
    static const char *const hints[][2] = {
        {"&&", "write and"},
        {"&", "write and, not &&"},
        {"|", "write or, not ||"},
        {"=", "write == to compare"},
        {"!", "write not"},
        {"~", "write not for a condition, or xor(x, MASK) to flip bits"},
        {"^", "write ** for a power, or xor(a, b)"},
        {",", "write a decimal point, and no thousands commas"},
        {"\"", "text cannot be compared; expressions take numbers only, and an input's `select` takes dates"},
        {"'", "text cannot be compared; expressions take numbers only, and an input's `select` takes dates"},
        {"AND", "write and in lower case"},
        {"OR", "write or in lower case"},
        {"\xE2\x80", "replace curly quotes and dashes with plain ones"},
        {"\xE2\x88\x92", "write a plain - for minus"},
        {"\xC2\xA0", "that is a no-break space"},
    };
    const char *at = rest(parser);
    if (!*at)
        return FAIL_IN(STATUS_CONFIG, parser->site, "expected %s, but the expression ends%s", wanted,
                       parser->nesting > 1 ? "; inside [ ] or { }, an expression with a comma needs quotes"
                                           : "");
    int length = (int)max64(1, max64((int64_t)word_length(at), utf8_length(at)));
    for (int i = 0; i < COUNT_OF(hints); i++)
        if (strncmp(at, hints[i][0], strlen(hints[i][0])) == 0 &&
            (*at != ',' || isdigit((unsigned char)at[1])))
            return FAIL_IN(STATUS_CONFIG, parser->site, "expected %s, not \"%.*s\"; %s", wanted, length, at,
                           hints[i][1]);
    return FAIL_IN(STATUS_CONFIG, parser->site, "expected %s, not \"%.*s\"", wanted, length, at);
}

static Syntax *new_syntax(const Parser *parser, SyntaxKind kind, Site site, const char *word) {
    Syntax *syntax = NEW(parser->arena, Syntax);
    *syntax = (Syntax){.kind = kind, .site = site, .word = word};
    return syntax;
}

static Status add_operand(Syntax *call, Syntax *operand) {
    assert(operand);
    call->operands[call->n_operands++] = operand;
    call->depth = (int)max64(call->depth, operand->depth + 1);
    if (call->depth > MAX_DEPTH)
        return FAIL_IN(STATUS_CONFIG, call->site, "more than %d operations feed one another", MAX_DEPTH);
    return STATUS_OK;
}

// Replaces *left by `word` applied to it, and to `right` if there is one.
static Status combine(const Parser *parser, Site site, const char *word, Syntax **left, Syntax *right) {
    Syntax *call = new_syntax(parser, SYNTAX_CALL, site, word);
    TRY(add_operand(call, *left));
    *left = call;
    return right ? add_operand(call, right) : STATUS_OK;
}

// From the loosest binding to the tightest.
typedef enum {
    LEVEL_OR,
    LEVEL_AND,
    LEVEL_NOT,
    LEVEL_COMPARE,
    LEVEL_BIT_OR,
    LEVEL_BIT_AND,
    LEVEL_SHIFT,
    LEVEL_SUM,
    LEVEL_PRODUCT,
    LEVEL_SIGN
} Level;

static Status parse_level(Parser *parser, Level level, Syntax **syntax);

static Status parse_nested(Parser *parser, Level level, Syntax **syntax) {
    if (parser->nesting++ > MAX_NESTING)
        return FAIL_IN(STATUS_CONFIG, parser->site, "the expression is nested more than %d deep",
                       MAX_NESTING);
    TRY(parse_level(parser, level, syntax));
    parser->nesting--;
    return STATUS_OK;
}

static Status expect_closing(Parser *parser, const char *token, const char *wanted) {
    if (accept(parser, token))
        return STATUS_OK;
    parser->nesting++;
    return unexpected(parser, wanted);
}

static const char *take_word(Parser *parser) {
    const char *word = arena_text(parser->arena, rest(parser), word_length(rest(parser)));
    skip(parser, strlen(word));
    return word;
}

static Status parse_name_or_call(Parser *parser, Syntax **syntax) {
    Parser before = *parser;
    *syntax = new_syntax(parser, SYNTAX_NAME, before.site, take_word(parser));
    if (!is_valid_name((*syntax)->word))
        return unexpected(&before, "a name, a number or \"(\"");
    for (int count = 0; count < MAX_NESTING && accept(parser, "."); count++) {
        const char *word = take_word(parser);
        if (!*word)
            return unexpected(parser, "the name of a result");
        (*syntax)->member = count ? arena_format(parser->arena, "%s.%s", (*syntax)->member, word) : word;
    }
    if ((*syntax)->member || !accept(parser, "("))
        return STATUS_OK;
    (*syntax)->kind = SYNTAX_CALL;
    do {
        Syntax *operand;
        if ((*syntax)->n_operands == COUNT_OF((*syntax)->operands))
            return FAIL_IN(STATUS_CONFIG, parser->site, "too many arguments for %s", (*syntax)->word);
        TRY(parse_nested(parser, LEVEL_OR, &operand));
        TRY(add_operand(*syntax, operand));
    } while (accept(parser, ","));
    return expect_closing(parser, ")", "\",\" or \")\"");
}

// As scalar_scan, and hexadecimal integers too. *length is 0 if no number comes next.
static Status scan_number(const Parser *parser, Scalar *number, size_t *length) {
    const char *text = rest(parser);
    uint64_t value = 0;
    *length = scalar_scan(text, number);
    if (strncasecmp(text, "0x", 2) != 0)
        return STATUS_OK;
    for (const char *at = text + 2; at += *at == '_', isxdigit((unsigned char)*at); at++) {
        if (value >> 60)
            return FAIL_IN(STATUS_CONFIG, parser->site, "a hexadecimal number may have at most 64 bits");
        value = value << 4 | (uint64_t)(*at <= '9' ? *at - '0' : tolower(*at) - 'a' + 10);
        *number = value > INT64_MAX ? scalar_uint(value) : scalar_int((int64_t)value);
        *length = (size_t)(at + 1 - text);
    }
    return STATUS_OK;
}

static Status parse_atom(Parser *parser, Syntax **syntax) {
    Scalar number;
    size_t length;
    TRY(scan_number(parser, &number, &length));
    if (length) {
        *syntax = new_syntax(parser, SYNTAX_NUMBER, parser->site, NULL);
        (*syntax)->number = number;
        bool runs_on = word_length(rest(parser) + length) > 0;
        skip(parser, length);
        return runs_on ? unexpected(parser, "an operator after the number") : STATUS_OK;
    }
    if (!accept(parser, "("))
        return parse_name_or_call(parser, syntax);
    TRY(parse_nested(parser, LEVEL_OR, syntax));
    (*syntax)->parenthesised = true;
    return expect_closing(parser, ")", "an operator or \")\"");
}

// Leaves *integer as it is if no number comes next.
static Status parse_integer(Parser *parser, int64_t *integer) {
    bool negative = accept(parser, "-");
    Scalar number;
    size_t length;
    TRY(scan_number(parser, &number, &length));
    if (length ? number.kind != SCALAR_INT : negative || word_length(rest(parser)))
        return unexpected(parser, "a whole number");
    skip(parser, length);
    *integer = !length ? *integer : negative ? -number.i : number.i;
    return STATUS_OK;
}

static Status parse_index(Parser *parser, SliceItem *index) {
    Site site = parser->site;
    *index = SLICE_ALL;
    index->kind = accept(parser, "...") ? SLICE_REST : accept(parser, "None") ? SLICE_NEW_AXIS : SLICE_RANGE;
    if (index->kind != SLICE_RANGE)
        return STATUS_OK;
    TRY(parse_integer(parser, &index->start));
    if (!accept(parser, ":")) {
        index->kind = SLICE_INDEX;
        return parser->site.offset > site.offset ? STATUS_OK
                                                 : unexpected(parser, "a whole number, a range or None");
    }
    TRY(parse_integer(parser, &index->stop));
    if (accept(parser, ":"))
        TRY(parse_integer(parser, &index->step));
    return index->step > 0 ? STATUS_OK : FAIL_IN(STATUS_CONFIG, site, "the step of a slice must be positive");
}

static Status parse_subscripts(Parser *parser, Syntax **syntax) {
    for (Site site = parser->site; accept(parser, "["); site = parser->site) {
        TRY(combine(parser, site, NULL, syntax, NULL));
        (*syntax)->kind = SYNTAX_SUBSCRIPT;
        parser->nesting++;
        do {
            SliceItem index;
            TRY(parse_index(parser, &index));
            EACH (earlier, (*syntax)->indices)
                if (earlier->kind == SLICE_REST && index.kind == SLICE_REST)
                    return FAIL_IN(STATUS_CONFIG, site, "a subscript may have only one \"...\"");
            if ((*syntax)->indices.count == 2 * MAX_RANK)
                return FAIL_IN(STATUS_CONFIG, site, "too many subscripts");
            PUSH(parser->arena, (*syntax)->indices, index);
        } while (accept(parser, ",") && *rest(parser) != ']');
        parser->nesting--;
        TRY(expect_closing(parser, "]", "\",\" or \"]\""));
    }
    return STATUS_OK;
}

static Status parse_sign(Parser *parser, Syntax **syntax) {
    Site site = parser->site;
    if (accept(parser, "+"))
        return parse_nested(parser, LEVEL_SIGN, syntax);
    if (accept(parser, "-")) {
        TRY(parse_nested(parser, LEVEL_SIGN, syntax));
        if ((*syntax)->kind != SYNTAX_NUMBER)
            return combine(parser, site, "negate", syntax, NULL);
        (*syntax)->number = scalar_negate((*syntax)->number); // it stays a literal
        (*syntax)->site = site;
        return STATUS_OK;
    }
    TRY(parse_atom(parser, syntax));
    TRY(parse_subscripts(parser, syntax));
    site = parser->site;
    if (!accept(parser, "**"))
        return STATUS_OK;
    Syntax *exponent;
    TRY(parse_nested(parser, LEVEL_SIGN, &exponent));
    return combine(parser, site, "**", syntax, exponent);
}

static const char *const operators[][7] = {
    [LEVEL_OR] = {"or"},
    [LEVEL_AND] = {"and"},
    [LEVEL_COMPARE] = {"<=", ">=", "==", "!=", "<", ">"},
    [LEVEL_BIT_OR] = {"|"},
    [LEVEL_BIT_AND] = {"&"},
    [LEVEL_SHIFT] = {"<<", ">>"},
    [LEVEL_SUM] = {"+", "-"},
    [LEVEL_PRODUCT] = {"*", "//", "/", "%"},
};

static const char *accept_operator(Parser *parser, Level level) {
    for (const char *const *word = operators[level]; *word; word++)
        if (accept(parser, *word))
            return *word;
    return NULL;
}

static bool is_call_at(const Syntax *syntax, Level level) {
    for (const char *const *word = operators[level]; syntax->kind == SYNTAX_CALL && *word; word++)
        if (strcmp(syntax->word, *word) == 0)
            return true;
    return false;
}

// `a < 3 & b > 1` is `a < (3 & b) > 1`, which nobody means. `flags & 4 == 4` is fine.
static Status refuse_numpy_habit(const Syntax *operand, bool is_middle) {
    if (operand->parenthesised || !(is_call_at(operand, LEVEL_BIT_AND) || is_call_at(operand, LEVEL_BIT_OR)))
        return STATUS_OK;
    if (!is_middle && !is_call_at(operand->operands[0], LEVEL_COMPARE) &&
        !is_call_at(operand->operands[1], LEVEL_COMPARE))
        return STATUS_OK;
    return FAIL_IN(STATUS_CONFIG, operand->site,
                   "%s binds tighter than a comparison; write `%s`, or put each comparison in parentheses",
                   operand->word, *operand->word == '&' ? "and" : "or");
}

static Status parse_comparisons(Parser *parser, Syntax **syntax) {
    TRY(parse_level(parser, LEVEL_BIT_OR, syntax));
    Syntax *left = *syntax, *right;
    Site site = parser->site;
    const char *word;
    for (int links = 0; (word = accept_operator(parser, LEVEL_COMPARE));
         links++, left = right, site = parser->site) {
        TRY(parse_level(parser, LEVEL_BIT_OR, &right));
        TRY(refuse_numpy_habit(left, links > 0));
        TRY(refuse_numpy_habit(right, false));
        TRY(combine(parser, site, word, &left, right));
        if (links)
            TRY(combine(parser, site, "and", syntax, left));
        else
            *syntax = left;
    }
    return STATUS_OK;
}

static Status parse_level(Parser *parser, Level level, Syntax **syntax) {
    Site site = parser->site;
    if (level == LEVEL_SIGN)
        return parse_sign(parser, syntax);
    if (level == LEVEL_COMPARE)
        return parse_comparisons(parser, syntax);
    if (level == LEVEL_NOT && accept(parser, "not")) {
        TRY(parse_nested(parser, LEVEL_NOT, syntax));
        return combine(parser, site, "not", syntax, NULL);
    }
    TRY(parse_level(parser, level + 1, syntax));
    for (;;) {
        site = parser->site;
        const char *word = accept_operator(parser, level);
        Syntax *right;
        if (!word)
            return STATUS_OK;
        TRY(parse_level(parser, level + 1, &right));
        TRY(combine(parser, site, word, syntax, right));
    }
}

Status syntax_parse(Arena *arena, const char *owner, const Value *value, Syntax **syntax) {
    Parser parser = {arena, {owner, value, 0}, value->text, 0};
    skip(&parser, 0);
    TRY(parse_nested(&parser, LEVEL_OR, syntax));
    return *rest(&parser) ? unexpected(&parser, "an operator") : STATUS_OK;
}
