#include "pipeline/cli/canvas.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

// In halves, since the range may be wider than the largest number.
static int cell_of(double value, const double ends[2], int cells) {
    return ends[1] > ends[0] ? (int)lround((value / 2 - ends[0] / 2) /
                                           fmax(ends[1] / 2 - ends[0] / 2, 0x1p-1074) * (cells - 1))
                             : 0;
}

bool canvas_scatter(Canvas *canvas, const double *x, const double *y, int64_t count) {
    *canvas = (Canvas){CANVAS_WIDTH, {INFINITY, -INFINITY}, {INFINITY, -INFINITY}};
    for (int64_t i = 0; i < count; i++)
        if (isfinite(x[i]) && isfinite(y[i])) {
            canvas->x[0] = fmin(canvas->x[0], x[i]), canvas->x[1] = fmax(canvas->x[1], x[i]);
            canvas->y[0] = fmin(canvas->y[0], y[i]), canvas->y[1] = fmax(canvas->y[1], y[i]);
        }
    for (int64_t i = 0; i < count; i++)
        if (isfinite(x[i]) && isfinite(y[i]))
            canvas->ink[cell_of(y[i], canvas->y, CANVAS_HEIGHT)][cell_of(x[i], canvas->x, CANVAS_WIDTH)] =
                INK_DOT;
    return canvas->x[0] <= canvas->x[1];
}

bool canvas_line(Canvas *canvas, const double *x, const double *y, int64_t count) {
    if (!canvas_scatter(canvas, x, y, count))
        return false;
    for (int64_t i = 1; i < count; i++) {
        if (!isfinite(x[i - 1]) || !isfinite(y[i - 1]) || !isfinite(x[i]) || !isfinite(y[i]))
            continue;
        int column = cell_of(x[i - 1], canvas->x, CANVAS_WIDTH),
            row = cell_of(y[i - 1], canvas->y, CANVAS_HEIGHT);
        int across = cell_of(x[i], canvas->x, CANVAS_WIDTH) - column,
            up = cell_of(y[i], canvas->y, CANVAS_HEIGHT) - row;
        int steps = (int)max64(abs(across), abs(up));
        for (int step = 1; step < steps; step++)
            canvas->ink[row + lround((double)up * step / steps)]
                       [column + lround((double)across * step / steps)] = INK_DOT;
    }
    return true;
}

void canvas_mark(Canvas *canvas, double x, double y, char mark) {
    if (!isfinite(x) || !isfinite(y))
        return;
    uint8_t *ink = &canvas->ink[cell_of(y, canvas->y, CANVAS_HEIGHT)][cell_of(x, canvas->x, CANVAS_WIDTH)];
    if (*ink == INK_DOT || (uint8_t)mark < *ink)
        *ink = (uint8_t)mark;
}

void canvas_bar(Canvas *canvas, int column, double share) {
    int eighths = share > 0 ? (int)fmax(1, round(fmin(share, 1) * 8 * CANVAS_HEIGHT)) : 0;
    for (int row = 0; eighths > 0; row++, eighths -= 8)
        canvas->ink[row][column] = (uint8_t)(INK_EIGHTH + min64(eighths, 8) - 1);
}

static bool is_utf8(void) {
    static const char *const names[] = {"LC_ALL", "LC_CTYPE", "LANG"};
    for (int k = 0; k < COUNT_OF(names); k++) {
        const char *locale = getenv(names[k]);
        if (locale && *locale)
            return strcasestr(locale, "utf-8") || strcasestr(locale, "utf8");
    }
    return false;
}

Phrase canvas_label(double x) {
    return phrase(fabs(x) < 1e10 && x == floor(x) ? "%.0f" : "%.5g", x);
}

void canvas_print(const Canvas *canvas, const char *caption) {
    static const char *const inks[2][INK_EIGHTH + 8] = {
        {" ", "*", ".", ":", "+", "#", ".", ".", ":", ":", ":", "#", "#", "#"},
        {" ", "•", "░", "▒", "▓", "█", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"}};
    bool utf8 = is_utf8();
    for (int row = CANVAS_HEIGHT - 1; row >= 0; row--) {
        int end = canvas->width;
        while (end && !canvas->ink[row][end - 1])
            end--;
        printf("%12s %s",
               row == CANVAS_HEIGHT - 1 ? canvas_label(canvas->y[1]).text
               : row                    ? ""
                                        : canvas_label(canvas->y[0]).text,
               utf8 ? "│" : "|");
        for (int column = 0; column < end; column++) {
            uint8_t ink = canvas->ink[row][column];
            fputs(ink > ' ' ? (char[]){(char)ink, 0} : inks[utf8][ink], stdout);
        }
        printf("\n");
    }
    printf("%12s %s", "", utf8 ? "└" : "+");
    for (int column = 0; column < canvas->width; column++)
        fputs(utf8 ? "─" : "-", stdout);
    printf("\n%14s%-*s%16s\n%14s", "", canvas->width - 16, canvas_label(canvas->x[0]).text,
           canvas_label(canvas->x[1]).text, "");
    print_safely(stdout, "%s\n", caption);
    printf("\n");
}
