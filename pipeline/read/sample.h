// Looks into one chunk of a plain LZ4 source, since which side decodes it faster depends on its contents.
#pragma once

#include "pipeline/read/source.h"

// It cannot fail: a chunk that is huge or cannot be read gives the profile that suits a GPU least.
Lz4Profile sample_lz4(const Source *source);
