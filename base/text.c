#include "base/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "base/arena.h"

Phrase phrase(const char *format, ...) {
    Phrase result;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(result.text, sizeof result.text, format, arguments);
    va_end(arguments);
    return result;
}

Phrase bytes_text(int64_t size_bytes) {
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    double size = (double)size_bytes;
    int unit = 0;
    for (; size >= 1024 && unit + 1 < COUNT_OF(units); unit++)
        size /= 1024;
    return phrase(unit ? "%.1f %s" : "%.0f %s", size, units[unit]);
}

Phrase count_text(int64_t count) {
    if (count < 1000)
        return phrase("%" PRId64, count);
    return phrase("%s,%03d", count_text(count / 1000).text, (int)(count % 1000));
}

Phrase seconds_text(double seconds) {
    if (seconds < 1)
        return phrase(seconds < 0.01 ? "%.2f ms" : "%.0f ms", 1e3 * seconds);
    if (seconds < 120)
        return phrase("%.1f s", seconds);
    return seconds < 7200 ? phrase("%.0f min", seconds / 60) : phrase("%.1f h", seconds / 3600);
}

static char *extend(Text *text, size_t length) {
    if (!text->data || text->length + length >= text->capacity) {
        text->capacity = 2 * (text->length + length) + 64;
        text->data = must_realloc(text->data, text->capacity);
    }
    text->length += length;
    text->data[text->length] = '\0';
    return text->data + text->length - length;
}

void text_append(Text *text, const char *data, size_t length) {
    memcpy(extend(text, length), data, length);
}

static void append_formatted(Text *text, const char *format, va_list arguments) {
    va_list again;
    va_copy(again, arguments);
    size_t length = (size_t)vsnprintf(NULL, 0, format, again);
    va_end(again);
    vsnprintf(extend(text, length), length + 1, format, arguments);
}

void text_format(Text *text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    append_formatted(text, format, arguments);
    va_end(arguments);
}

const char *text_string(const Text *text) {
    return text->data ? text->data : "";
}

void text_free(Text *text) {
    free(text->data);
    *text = (Text){0};
}

int utf8_length(const char *at) {
    static const uint32_t lowest[] = {0, 0, 0x80, 0x800, 0x10000};
    const uint8_t *bytes = (const uint8_t *)at;
    if (bytes[0] < 0x80)
        return 1;
    int length = bytes[0] >= 0xF8   ? 0
                 : bytes[0] >= 0xF0 ? 4
                 : bytes[0] >= 0xE0 ? 3
                 : bytes[0] >= 0xC0 ? 2
                                    : 0;
    uint32_t code = bytes[0] & (0x7FU >> length);
    for (int i = 1; i < length; i++) {
        if ((bytes[i] & 0xC0) != 0x80)
            return 0;
        code = code << 6 | (bytes[i] & 0x3FU);
    }
    return code < lowest[length] || code > 0x10FFFF || (code >= 0xD800 && code < 0xE000) ? 0 : length;
}

void text_append_utf8(Text *text, const char *raw) {
    while (*raw) {
        int length = utf8_length(raw);
        text_append(text, length ? raw : "\xEF\xBF\xBD", length ? (size_t)length : 3);
        raw += length ? length : 1;
    }
}

// The code point at `at`, whose utf8_length is `length`; U+FFFD if that is 0.
static uint32_t code_point(const char *at, int length) {
    uint32_t code = length ? (uint8_t)*at & (length > 1 ? 0x7FU >> length : 0x7FU) : 0xFFFD;
    for (int i = 1; i < length; i++)
        code = code << 6 | ((uint8_t)at[i] & 0x3FU);
    return code;
}

// Whether a terminal would act on it: the controls, the line separators and all that sets a direction.
static bool is_control(uint32_t code) {
    return code < 0x20 || (code >= 0x7F && code < 0xA0) || code == 0x61C || code == 0x200E ||
           code == 0x200F || (code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
}

void text_append_quoted(Text *text, const char *raw) {
    text_append(text, "\"", 1);
    for (int length; *raw; raw += length ? length : 1) {
        length = utf8_length(raw);
        uint32_t code = code_point(raw, length);
        bool is_unseen = is_control(code) || (code >= 0xFEFF && code <= 0xFFFF); // YAML does not allow those
        if (code == '\n')
            text_format(text, "\\n");
        else if (is_unseen)
            text_format(text, "\\u%04x", code);
        else
            text_format(text, "%s%.*s", code == '"' || code == '\\' ? "\\" : "", length, raw);
    }
    text_append(text, "\"", 1);
}

void print_safely(FILE *stream, const char *format, ...) {
    Text raw = {0}, safe = {0};
    va_list arguments;
    va_start(arguments, format);
    append_formatted(&raw, format, arguments);
    va_end(arguments);
    for (const char *at = text_string(&raw); *at;) {
        uint8_t byte = (uint8_t)*at;
        int length = utf8_length(at);
        bool control = is_control(code_point(at, length)) && (byte != '\n' || at[1]);
        if (control || length == 0) {
            text_format(&safe, "\\x%02x", byte);
            at++;
        } else {
            text_append(&safe, at, (size_t)length);
            at += length;
        }
    }
    fputs(text_string(&safe), stream);
    text_free(&raw);
    text_free(&safe);
}

char keyword_fold(char c) {
    return (char)(c == '_' ? '-' : tolower((unsigned char)c));
}

bool keyword_equal(const char *a, const char *b) {
    while (*a && keyword_fold(*a) == keyword_fold(*b))
        a++, b++;
    return !*a && !*b;
}

enum { LONGEST_WORD = 64 };

// Edits between two words, where swapping two neighbours is one edit.
static int edit_distance(const char *a, int n, const char *b, int m) {
    int cost[LONGEST_WORD + 1][LONGEST_WORD + 1];
    for (int i = 0; i <= n; i++)
        for (int j = 0; j <= m; j++) {
            int64_t best = i + j;
            if (i && j) {
                best = cost[i - 1][j - 1] + (keyword_fold(a[i - 1]) != keyword_fold(b[j - 1]));
                best = min64(best, 1 + min64(cost[i - 1][j], cost[i][j - 1]));
            }
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = min64(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = (int)best;
        }
    return cost[n][m];
}

// These are no typing mistakes, so the word that looks nearest would compute something else.
static bool has_own_meaning(const char *word) {
    static const char *const words[] = {"median", "mode",   "var",   "std",        "norm",       "sin",
                                        "sinc",   "cos",    "tan",   "sign",       "log2",       "log1p",
                                        "logit",  "exp2",   "exp10", "expm1",      "cbrt",       "rsqrt",
                                        "absmax", "minmax", "sumsq", "prefix-sum", "prefix-mean"};
    for (int k = 0; k < COUNT_OF(words); k++)
        if (keyword_equal(word, words[k]))
            return true;
    return false;
}

void suggestion_offer(Suggestion *suggestion, const char *candidate) {
    size_t n = strlen(suggestion->word), m = strlen(candidate);
    if (n > LONGEST_WORD || m > LONGEST_WORD ||
        (has_own_meaning(suggestion->word) && !keyword_equal(suggestion->word, candidate)))
        return;
    int distance = edit_distance(suggestion->word, (int)n, candidate, (int)m);
    bool shares_start = n >= 3 && m >= 3 && strncasecmp(suggestion->word, candidate, n < m ? n : m) == 0;
    bool near = distance <= 1 + (int)n / 4 || shares_start;
    if (near && (!suggestion->best || distance < suggestion->distance)) {
        suggestion->best = candidate;
        suggestion->distance = distance;
    }
}

Phrase suggestion_hint(const Suggestion *suggestion) {
    return suggestion->best ? phrase("; did you mean \"%s\"?", suggestion->best) : phrase("%s", "");
}

int natural_compare(const char *a, const char *b) {
    const char *x = a, *y = b;
    while (*x && *y) {
        if (isdigit((unsigned char)*x) && isdigit((unsigned char)*y)) {
            x += strspn(x, "0");
            y += strspn(y, "0");
            size_t n = strspn(x, "0123456789"), m = strspn(y, "0123456789");
            int order = n == m ? memcmp(x, y, n) : n < m ? -1 : 1;
            if (order)
                return order;
            x += n;
            y += m;
        } else if (*x == *y) {
            x++, y++;
        } else {
            break;
        }
    }
    return *x != *y ? (uint8_t)*x - (uint8_t)*y : strcmp(a, b);
}
