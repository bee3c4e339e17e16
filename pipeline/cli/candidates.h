// What `ppipe init` can offer from a file, and what it leaves out.
#pragma once

#include "pipeline/read/catalog.h"

typedef VECTOR(const char *) Texts;

// An ODIM radar file stores codes. A value is gain * code + offset.
typedef struct {
    double gain, offset;
    int n_markers;
    double markers[2]; // nodata and undetect
} RadarCodes;

typedef struct Candidate Candidate;
struct Candidate {
    const char *dataset, *field;
    Shape shape;                // of the dataset, or of the first match
    const char *table, *member; // the compound dataset or the group of columns that it is in; or NULL
    Texts matches;              // if `dataset` is a glob
    const Candidate *series;    // the glob that it matches, or NULL
    const RadarCodes *codes;    // or NULL
    const double *beam_centre;  // y and x in pixels, if the file has them; or NULL
    bool is_detector;           // behind an Eiger master
    bool has_dimensions;        // named ones, as a netCDF variable has
    bool is_label;              // a coordinate of another dataset, or its bounds
    int64_t weight;             // for choosing: its elements, or -1 for a label
    int order;
    bool is_offered; // for the caller to set
};

// Whether a 2-D array is more likely a picture than the rows of a table.
static inline bool is_image(int64_t height, int64_t width) {
    return height >= 16 && width >= 16;
}

// Datasets that are left out for one reason.
typedef struct {
    const char *reason;
    Texts names;
} Omission;

typedef struct {
    Arena *arena;
    VECTOR(Candidate *) candidates; // the heaviest first
    VECTOR(Omission) omissions;
    Texts failures; // whole messages, of links and datasets that cannot be opened
    bool is_cut;    // the file has more than was looked at
} Candidates;

// Fails with STATUS_INPUT if the file cannot be opened.
MUST_USE Status candidates_find(Arena *arena, const char *path, Candidates *found);
void candidates_leave_out(Candidates *found, const char *name, const char *reason);
