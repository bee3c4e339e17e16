# The five main stages, on a signal and a table of designs.
inputs:
  signal:  {file: ../sample_data/quickstart.h5, dataset: /detector/signal}
  designs: {file: ../sample_data/quickstart.h5, dataset: /objectives}   # cost, weight, strength

stages:
  loud:     {op: filter-count, input: signal, where: signal > 500000}
  peak:     {op: max, input: signal}
  spectrum: {op: histogram, input: loud, bins: 64, range: [0, peak]}
  envelope: {op: prefix-max, input: signal}
  front:    {op: skyline, input: designs, sense: [min, min, max]}

output: ../results/quickstart.h5
