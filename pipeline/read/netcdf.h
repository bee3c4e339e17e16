// Missing-value markers and packing: an input's `missing`, and netCDF's attributes.
#pragma once

#include "base/input_info.h"
#include "base/value.h"
#include "pipeline/h5/h5.h"

// Completes a conversion from record_find. `dataset` is negative if attributes are to be ignored,
// and `missing` may be NULL.
MUST_USE Status netcdf_conventions(Arena *arena, hid_t dataset, const Value *missing, Conversion *conversion,
                                   const char **units);

// The type of the elements that a conversion gives.
ElemType converted_type(const Conversion *conversion);
