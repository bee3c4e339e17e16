// Compares the /results of two files. What ppipe does not write, such as a user's attributes, does not count.
#pragma once

#include "pipeline/cli/stored.h"

// Bit for bit, but `stored_file` may lack the scales and attributes that a later version has added. Fails
// with STATUS_DIFFERENT, naming the first difference.
MUST_USE Status compare_results(Arena *arena, hid_t stored_file, hid_t fresh_file);

typedef struct {
    const char *names[2]; // of the files
    bool has_tolerance;   // for the elements of datasets, coordinates aside; otherwise their bits count
    double rtol, atol;
    FILE *report; // gets a line for each difference, unless it is NULL
} DiffRules;

// Counts the datasets, groups and attributes that differ.
MUST_USE Status compare_all(Arena *arena, hid_t a, hid_t b, const DiffRules *rules, int64_t *n_differences);
