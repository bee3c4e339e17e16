# Statistics of each read, in a file with a dataset for every one.
inputs:
  x:     {file: ../sample_data/reads.h5, dataset: /read_*/Raw/Signal}
  start: {file: ../sample_data/reads.h5, dataset: /read_*/Raw, attribute: start_time}

stages:
  level:   {op: median, input: x, by: source(x)}                                   # its count is the length
  noise:   {op: std, input: x, by: source(x)}
  started: {op: compute, input: start, save: values}

output: ../results/reads.h5
