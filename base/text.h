// Text for people: building it, comparing keywords, suggesting words, and showing untrusted names.
#pragma once

#include <stdio.h>

#include "base/portable.h"

BEGIN_C

// A short string returned by value, for use as a printf argument.
typedef struct {
    char text[256];
} Phrase;

PRINTF_LIKE(1) Phrase phrase(const char *format, ...);
Phrase bytes_text(int64_t size_bytes); // "1.5 GiB"
Phrase count_text(int64_t count);      // "1,796"
Phrase seconds_text(double seconds);   // "12 ms"

// A growing string. Zero-initialise it to start; text_free releases it.
typedef struct {
    char *data;
    size_t length, capacity;
} Text;

void text_append(Text *text, const char *data, size_t length);
PRINTF_LIKE(2) void text_format(Text *text, const char *format, ...);
const char *text_string(const Text *text);
void text_free(Text *text);

// Appends `raw` with each byte that is not valid UTF-8 replaced by U+FFFD.
void text_append_utf8(Text *text, const char *raw);
// Bytes in the valid UTF-8 character at `at`, or 0.
int utf8_length(const char *at);

// Appends it in double quotes, as both JSON and YAML read them, with nothing that a terminal would act on.
void text_append_quoted(Text *text, const char *raw);

// Like fprintf, but shows control characters other than a last newline as \xNN, so that names which come from
// files can neither send escape sequences to a terminal nor forge lines.
PRINTF_LIKE(2) void print_safely(FILE *stream, const char *format, ...);

// Keys and keywords ignore letter case and treat - and _ alike.
char keyword_fold(char c);
bool keyword_equal(const char *a, const char *b);

// Finds the candidate nearest to a mistyped word: offer each one, then print the hint.
typedef struct {
    const char *word, *best;
    int distance;
} Suggestion;

void suggestion_offer(Suggestion *suggestion, const char *candidate);
// `; did you mean "bins"?`, or empty if nothing was near.
Phrase suggestion_hint(const Suggestion *suggestion);

// Orders runs of digits by their value: s.2.h5 before s.10.h5.
int natural_compare(const char *a, const char *b);

END_C
