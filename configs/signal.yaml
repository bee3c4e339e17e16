# A long trace: where its magnitude set a record, and its largest fall from an earlier high.
inputs:
  x: {file: ../sample_data/trace.h5, dataset: /voltage}

stages:
  peak_hold: {op: prefix-max, input: abs(x), save: records}
  high:      {op: prefix-max, input: x, save: none}
  drawdown:  {op: max, input: high - x}

output: ../results/signal.h5
