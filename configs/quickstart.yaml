# The five main stages and a grouped mean, on a signal and a table of designs.
inputs:
  signal:  {file: ../sample_data/quickstart.h5, dataset: /detector/signal}
  designs: {file: ../sample_data/quickstart.h5, dataset: /objectives}   # cost, weight, strength

stages:
  loud:     {op: filter-count, input: signal, where: signal > 500000}
  peak:     {op: max, input: signal}
  spectrum: {op: histogram, input: loud, bins: 64, range: [0, peak]}
  envelope: {op: prefix-max, input: signal}
  front:    {op: skyline, input: designs, sense: [min, min, max]}
  by_cost:  {op: mean, input: "designs[:, 2]", by: {value: "designs[:, 0]", bins: 10, range: [0, 1]}}

output: ../results/quickstart.h5
