// A histogram once more, in the form of the Unified Histogram Interface, which boost-histogram and hist read.
#pragma once

#include "pipeline/h5/h5.h"
#include "stages/stage.h"

// Adds the group `uhi`. Gives false on failure: see objects.h.
bool uhi_write(hid_t parent, const Result *counts);
