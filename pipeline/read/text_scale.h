// Reads a dimension scale that holds text, such as the names of stations or of an ensemble's members.
#pragma once

#include "pipeline/read/scale.h"

typedef struct {
    hid_t dataset; // borrowed
    int64_t length, block;
    int64_t entry_bytes; // in memory; a row, if the names are rows of characters
    bool is_variable;
} TextScale;

// False if that axis has no scale of text that fits it.
bool text_scale_open(const Variable *variable, int axis, TextScale *scale);
// What text_scale_read takes in memory.
int64_t text_scale_reading_bytes(const TextScale *scale);
// Visits a hash of each name, which does not depend on how it is stored or padded. Fails with STATUS_INPUT.
MUST_USE Status text_scale_read(const TextScale *scale, ValueVisitor visit, void *context);
