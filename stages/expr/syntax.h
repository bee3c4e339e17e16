// Expressions as written: text to a tree, with Python's precedence. Names are not looked up yet.
#pragma once

#include "base/slice.h"
#include "base/value.h"

enum {
    MAX_NESTING = 64,
    MAX_DEPTH = 8192, // of operations that feed one another; bounds every recursion over them
};

// A place in an expression, for messages.
typedef struct {
    const char *owner; // `stage "peak": `
    const Value *value;
    int offset; // bytes into value->text
} Site;

PRINTF_LIKE(2) void failure_set_in(Site site, const char *format, ...);
#define FAIL_IN(status, site, ...) (failure_set_in(site, __VA_ARGS__), (status))

typedef enum {
    SYNTAX_NUMBER,
    SYNTAX_NAME,      // `word`, and `member` after a dot, which may have more dots
    SYNTAX_CALL,      // of the function or operator `word`; unary minus is "negate"
    SYNTAX_SUBSCRIPT, // of the only operand
} SyntaxKind;

typedef struct Syntax Syntax;
struct Syntax {
    SyntaxKind kind;
    Site site;
    Scalar number;
    const char *word, *member;
    int n_operands;
    Syntax *operands[3];
    VECTOR(SliceItem) indices;
    bool parenthesised;
    int depth;
    // The middle of a chained comparison has two parents. These keep walks from visiting it twice.
    bool is_checked;
    struct Node *bound;
};

// Fails with STATUS_CONFIG.
MUST_USE Status syntax_parse(Arena *arena, const char *owner, const Value *value, Syntax **syntax);

// Whether `name` may name an input or a stage.
bool is_valid_name(const char *name);
