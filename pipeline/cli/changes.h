// How the inputs on the disk differ from those that a result file records.
#pragma once

#include "base/notes.h"
#include "pipeline/cli/stored.h"

// Notes the inputs that are gone or have changed, and the files that a glob would now match as well.
// `file` is the result at `path`.
void changes_note(Arena *arena, hid_t file, const char *path, Notes *notes);
// The files that the result was made from.
Names changes_input_paths(Arena *arena, hid_t file);
