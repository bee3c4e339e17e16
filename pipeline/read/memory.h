// Inputs that are arrays in memory, or tables of such arrays.
#pragma once

#include "pipeline/read/inputs.h"

// Completes an input that has its name and options from those of `arrays` that have that name, and adds what
// it reads to inputs->all. Fails with STATUS_INPUT.
MUST_USE Status memory_open(Inputs *inputs, const Config *config, const MemoryArray *arrays, Input *input);
