# Subtracts the pedestal of each frame's memory cell, and then each row's common mode.
inputs:
  dark: {file: ../sample_data/pump_probe.h5, dataset: /dark, dims: [frame, y, x]}  # frames, cell
  run:  {file: ../sample_data/pump_probe.h5, dataset: /run, dims: [frame, y, x]}

stages:
  pedestals: {op: mean, input: dark.frames, axis: frame, by: {value: dark.cell, bins: 4, range: [0, 4]}}
  pedestal:  {op: take, input: pedestals, at: run.cell, save: none}                # (frame, y, x)
  common:    {op: median, input: run.frames - pedestal, axis: x, save: none}       # (frame, y)
  clean:     {op: compute, input: run.frames - pedestal - common, save: values, dtype: float32}

output: ../results/pedestals.h5
