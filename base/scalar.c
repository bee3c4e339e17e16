#include "base/scalar.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

const char *type_name(ElemType type) {
    static const char *const names[] = {"int8",   "int16",  "int32",  "int64",   "uint8",
                                        "uint16", "uint32", "uint64", "float32", "float64"};
    return names[type];
}

static Scalar from_wide(int128 x) {
    return x > INT64_MAX ? scalar_uint((uint64_t)x) : scalar_int((int64_t)x);
}

Scalar type_lowest(ElemType type) {
    if (type_is_float(type))
        return scalar_real(-INFINITY);
    return from_wide(type_is_signed_integer(type) ? -((int128)1 << (8 * type_size(type) - 1)) : 0);
}

Scalar type_highest(ElemType type) {
    if (type_is_float(type))
        return scalar_real(INFINITY);
    return from_wide(((int128)1 << (8 * type_size(type) - type_is_signed_integer(type))) - 1);
}

Scalar type_fill_value(ElemType type, bool highest) {
    return type_is_float(type) ? scalar_real(NAN) : highest ? type_highest(type) : type_lowest(type);
}

Scalar scalar_round_to_f32(Scalar x) {
    return scalar_real(x.kind == SCALAR_REAL ? (float)x.f : x.kind == SCALAR_INT ? (float)x.i : (float)x.u);
}

// A value of the type with no other between it and x.
static Scalar nearest(ElemType type, Scalar x) {
    if (type_is_float(type))
        return type == TYPE_F32 ? scalar_round_to_f32(x) : scalar_real(scalar_to_real(x));
    if (scalar_compare(x, type_lowest(type)) != ORDER_GREATER)
        return type_lowest(type);
    if (scalar_compare(x, type_highest(type)) != ORDER_LESS)
        return type_highest(type);
    return from_wide(x.kind == SCALAR_REAL ? (int128)x.f : scalar_to_wide(x));
}

static bool bound(ElemType type, Scalar x, bool strictly, bool upward, Scalar *result) {
    if (scalar_is_missing(x))
        return false;
    *result = nearest(type, x);
    Order order = scalar_compare(*result, x);
    if (order == (upward ? ORDER_GREATER : ORDER_LESS) || (order == ORDER_EQUAL && !strictly))
        return true;
    Scalar end = upward ? type_highest(type) : type_lowest(type);
    if (scalar_compare(*result, end) == ORDER_EQUAL)
        return false;
    if (type == TYPE_F32)
        result->f = nextafterf((float)result->f, (float)end.f);
    else if (type == TYPE_F64)
        result->f = nextafter(result->f, end.f);
    else
        *result = from_wide(scalar_to_wide(*result) + (upward ? 1 : -1));
    return true;
}

bool type_ceiling(ElemType type, Scalar x, bool strictly, Scalar *result) {
    return bound(type, x, strictly, true, result);
}

bool type_floor(ElemType type, Scalar x, bool strictly, Scalar *result) {
    return bound(type, x, strictly, false, result);
}

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

static size_t scan_digits(const char *text, Text *digits) {
    size_t n = 0;
    for (; is_digit(text[n]) || (n && text[n] == '_' && is_digit(text[n + 1])); n++)
        if (text[n] != '_')
            text_append(digits, text + n, 1);
    return n;
}

size_t scalar_scan(const char *text, Scalar *result) {
    if (strncasecmp(text, ".inf", 4) == 0 || strncasecmp(text, ".nan", 4) == 0) {
        *result = scalar_real(tolower((unsigned char)text[1]) == 'i' ? INFINITY : NAN);
        return 4;
    }
    if (!is_digit(text[0]) && !(text[0] == '.' && is_digit(text[1])))
        return 0;
    Text clean = {0};
    size_t whole = scan_digits(text, &clean), n = whole;
    if (text[n] == '.') {
        text_append(&clean, ".", 1);
        n += 1 + scan_digits(text + n + 1, &clean);
    }
    if (text[n] == 'e' || text[n] == 'E') {
        size_t prefix = 1 + (text[n + 1] == '+' || text[n + 1] == '-');
        if (is_digit(text[n + prefix])) {
            text_append(&clean, text + n, prefix);
            n += prefix + scan_digits(text + n + prefix, &clean);
        }
    }
    errno = 0;
    uint64_t integer = strtoull(text_string(&clean), NULL, 10);
    *result = n == whole && errno == 0 ? from_wide(integer) : scalar_real(strtod(text_string(&clean), NULL));
    text_free(&clean);
    return n;
}

Scalar scalar_negate(Scalar x) {
    if (x.kind == SCALAR_REAL || -scalar_to_wide(x) < INT64_MIN)
        return scalar_real(-scalar_to_real(x));
    return from_wide(-scalar_to_wide(x));
}

bool scalar_parse(const char *text, Scalar *result) {
    text += strspn(text, " \t\n");
    bool negative = *text == '-';
    text += negative || *text == '+';
    size_t length = scalar_scan(text, result);
    if (strncasecmp(text, "0x", 2) == 0) {
        char *end;
        errno = 0;
        *result = from_wide(strtoull(text, &end, 16));
        length = errno ? 0 : (size_t)(end - text);
    }
    if (!length && (strncasecmp(text, "inf", 3) == 0 || strncasecmp(text, "nan", 3) == 0))
        length = scalar_scan(phrase(".%.3s", text).text, result) - 1;
    if (length && negative)
        *result = scalar_negate(*result);
    return length && text[length + strspn(text + length, " \t\n")] == '\0';
}

Phrase scalar_text(Scalar x, ElemType type) {
    if (x.kind != SCALAR_REAL)
        return x.kind == SCALAR_INT ? phrase("%" PRId64, x.i) : phrase("%" PRIu64, x.u);
    if (isnan(x.f))
        return phrase("nan");
    if (fabs(x.f) < 1e7 && x.f == floor(x.f))
        return phrase("%.0f", x.f);
    for (int digits = 1;; digits++) {
        Phrase text = phrase("%.*g", digits, x.f);
        if (digits == 17 || (type == TYPE_F32 ? strtof(text.text, NULL) : strtod(text.text, NULL)) == x.f)
            return text;
    }
}
