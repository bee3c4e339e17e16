// Inputs that describe an axis of another: its coordinate, and which file each row came from. They are made
// once, on demand, as InputOpener says (base/input_info.h).
#pragma once

#include "pipeline/read/input.h"

MUST_USE Status derive_coordinate(Input *input, int axis, Input **coordinate);
MUST_USE Status derive_source_numbers(Input *input, Input **numbers, int *axis);
