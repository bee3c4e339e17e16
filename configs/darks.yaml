# Each pixel's level, noise and spectrum in a dark run.
inputs:
  dark: {file: ../sample_data/pump_probe.h5, dataset: /dark/frames, dims: [frame, y, x]}

stages:
  level:    {op: median, input: dark, axis: frame}                                 # (y, x)
  noise:    {op: std, input: dark, axis: frame, ddof: 1}                           # (y, x)
  spectrum: {op: histogram, input: dark, axis: frame, bins: 50, range: [950, 1050]}

output: ../results/darks.h5
