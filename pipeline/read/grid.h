// The axes of joined files: what they are called, and whether the files agree on their coordinates.
#pragma once

#include "pipeline/read/scale.h"

enum { MAX_COORDINATE_LENGTH = 1 << 24, N_COORDINATE_LABELS = 6 };

// The text attributes of a scale that are kept. The first two are its units and its calendar.
extern const char *const coordinate_labels[N_COORDINATE_LABELS];

typedef struct {
    const char *name;    // in the first file, or NULL
    bool has_scale;      // there
    bool has_values;     // false if the scale has no numbers, or the files disagree on it
    bool has_texts;      // on which the files agree so far; results do not get them
    const char *why_not; // if there are numbers, but they cannot be used
    ElemType type;
    const char *labels[N_COORDINATE_LABELS];

    // What the next file is compared with.
    Table orders; // for each set of values, the order in which they first came
    Scalar last;  // of the joined axis so far; NaN before the first
    Order direction;
} GridAxis;

// Zero-initialise it, and set the first three fields.
typedef struct {
    bool is_joined;       // there are several files
    bool is_concatenated; // so that axis 0 goes on from one to the next
    bool is_raw;          // nothing is refused, noted or converted
    const char *first_label;
    int rank;
    GridAxis *axes; // of a file's dataset
} Grid;

// Fails with STATUS_INPUT if the file has the first one's axes in another order. Call it before comparing
// shapes.
MUST_USE Status grid_check_names(const Grid *grid, const Variable *variable, const char *label);
// For a file whose shape fits. Fails with STATUS_INPUT if it has an earlier file's coordinates in another
// order, and notes other differences. `label` must last, and `scratch` need not.
MUST_USE Status grid_add_file(Catalog *catalog, Arena *scratch, Grid *grid, const Variable *variable,
                              const char *label);

// NULL if the axis has none, or only one that its writer made up.
const char *grid_axis_name(const GridAxis *axis);

// A number, or a date.
Phrase grid_value_text(const GridAxis *axis, Scalar value);

static inline Meaning grid_meaning(const GridAxis *axis) {
    return (Meaning){axis->labels[0], axis->labels[1]};
}
