# Calendar statistics of daily maximum temperatures, in a netCDF-4 file a year.
inputs:
  t: {file: ../sample_data/tasmax_*.nc, dataset: tasmax}                           # (time, lat, lon)

stages:
  annual:   {op: max, input: t, axis: time, by: year(t.time)}                      # (year, lat, lon)
  monthly:  {op: mean, input: t, axis: time, by: {value: t.time, every: month}}    # (time, lat, lon)
  seasonal: {op: min, input: t, axis: time, by: {value: t.time, every: season}}    # (time, lat, lon)
  normal:   {op: mean, input: t, axis: time, by: month(t.time)}                    # (month, lat, lon)
  daily:    {op: mean, input: t, axis: time, by: dayofyear(t.time)}                # (dayofyear, lat, lon)
  anomaly:  {op: compute, input: t - ungroup(normal), save: values}                # (time, lat, lon)

output: ../results/normals.h5
