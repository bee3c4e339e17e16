# Each cell's 90th percentile, and the days above it in each year.
inputs:
  t: {file: ../sample_data/tasmax_*.nc, dataset: tasmax}

stages:
  p90: {op: quantile, input: t, q: 0.9, axis: time}
  hot: {op: filter-count, input: t, where: t > p90, axis: time, by: year(t.time)}

output: ../results/hot_days.h5
