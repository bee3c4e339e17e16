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

typedef struct {
    const char *dataset, *field;
    Texts files;             // a detector's data files; empty for a dataset of the file itself
    const RadarCodes *codes; // or NULL
    int64_t weight;          // for choosing: its elements, but less for what only labels others
    int order;
} Candidate;

// Datasets that are left out for one reason.
typedef struct {
    const char *reason;
    Texts names;
} Omission;

typedef struct {
    Arena *arena;
    VECTOR(Candidate) candidates; // the heaviest first
    VECTOR(Omission) omissions;
    Texts failures; // whole messages, of links and datasets that cannot be opened
    bool is_cut;    // the file has more than was looked at
} Candidates;

// Fails with STATUS_INPUT if the file cannot be opened.
MUST_USE Status candidates_find(Arena *arena, const char *path, Candidates *found);
