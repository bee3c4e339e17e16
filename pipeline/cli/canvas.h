// A small plot made of characters: blocks and dots where the locale is UTF-8, and ASCII otherwise.
#pragma once

#include "base/portable.h"
#include "base/text.h"

enum { CANVAS_WIDTH = 64, CANVAS_HEIGHT = 10, N_SHADES = 4 };

// INK_EIGHTH + k fills k + 1 eighths of a cell from below. Any ink above ' ' is that character.
typedef enum { INK_NONE, INK_DOT, INK_SHADE, INK_EIGHTH = INK_SHADE + N_SHADES } Ink;

typedef struct {
    int width;
    double x[2], y[2];                        // at the ends
    uint8_t ink[CANVAS_HEIGHT][CANVAS_WIDTH]; // from the bottom
} Canvas;

// Sets the ends to take in the finite points, and draws those. False if there is none.
bool canvas_scatter(Canvas *canvas, const double *x, const double *y, int64_t count);
// The same, with each point joined to the next. A point that is not finite leaves a gap.
bool canvas_line(Canvas *canvas, const double *x, const double *y, int64_t count);
// Redraws a point of the scatter as a character. Of several in one cell, the lowest shows.
void canvas_mark(Canvas *canvas, double x, double y, char mark);
// `share` of the full height. Anything above 0 shows.
void canvas_bar(Canvas *canvas, int column, double share);
Phrase canvas_label(double x);
void canvas_print(const Canvas *canvas, const char *caption);
