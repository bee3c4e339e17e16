// The sum of long lanes into groups that are few enough for shared memory.
#pragma once

#include "kernels/cuda/launch.cuh"

bool sums_in_tables(const Launch &launch, const SumArgs &args);
cudaError_t launch_table_sum(Launch &launch, const SumArgs &args);
