# Daily maximum temperatures, a packed netCDF-4 file a year.
inputs:
  tasmax: {file: ../sample_data/tasmax_*.nc, dataset: tasmax}   # (time, lat, lon)
  time:   {file: ../sample_data/tasmax_*.nc, dataset: time}

stages:
  record:      {op: max, input: tasmax, axis: 0}
  record_date: {op: take, input: time, at: record.index}
  hot_days:    {op: filter-count, input: tasmax, where: tasmax > 303.15, axis: 0}
  best_before: {op: prefix-max, input: tasmax, axis: 0, exclusive: true, save: none}
  record_days: {op: filter-count, input: tasmax, where: tasmax > best_before, axis: 0}

output: ../results/climate.h5
