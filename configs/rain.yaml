# The longest dry spell of each cell, and its wettest five days in each year.
inputs:
  pr: {file: ../sample_data/rain.nc, dataset: pr}                                  # mm a day

stages:
  last_wet:  {op: prefix-max, input: "where(pr < 1, -1, index(pr, time))", axis: time, save: none}
  dry_spell: {op: max, input: "index(pr, time) - last_wet", axis: time}
  five_days: {op: sum, input: pr, axis: time, window: 5, save: none}
  wettest:   {op: max, input: five_days, axis: time, by: year(pr.time)}

output: ../results/rain.h5
