// The stages that `ppipe init` proposes for an input: some for any array, and more for a field in time, a
// stack of frames, joined traces or a table.
#pragma once

#include "pipeline/cli/candidates.h"
#include "pipeline/read/input.h"

// What the stages' names add to an Offer's `name`. The list ends with NULL.
extern const char *const stage_endings[];

typedef struct {
    const Candidate *candidate;
    const Input *input;
    const char *name;  // that the stages' names start with
    const char *array; // its name in expressions: "tas", "runs.mass"
    bool is_main;      // among the file's largest, and so worth more than the stages for any array
} Offer;

// The keys that those stages need the input to have, each after ", ".
const char *starter_keys(Arena *arena, const Offer *offer);
// Appends comments to go above the input.
void starter_hints(const Offer *offer, Text *text);
void starter_stages(Arena *arena, const Offer *offer, Text *text);
// Comments on how to take the best rows of a table, by two of its members.
void starter_table_stages(const char *table, const char *one, const char *other, Text *text);

// The axis of `info.shape` whose coordinate has dates and whose name an expression can spell, or -1.
int time_axis(const Input *input);
