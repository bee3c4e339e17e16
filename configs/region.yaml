# The area-weighted mean of a region, in one summer.
inputs:
  t:
    file: ../sample_data/tasmax_*.nc
    dataset: tasmax
    select: {time: [2020-06, 2020-08], lat: [42, 53], lon: [0, 15]}

stages:
  series: {op: mean, input: t, axis: [lat, lon], weights: cos(radians(t.lat))}     # (time,)
  summer: {op: mean, input: t, weights: cos(radians(t.lat))}

output: ../results/region.h5
