# Flat-field correction, binning and contrast limits of tomography projections.
inputs:
  scan: {file: ../sample_data/tomography.h5, dataset: /exchange, dims: [angle, y, x]}

stages:
  dark:       {op: mean, input: scan.data_dark, axis: 0, save: none}
  flat:       {op: mean, input: scan.data_white, axis: 0, save: none}
  absorption: {op: compute, input: -log((scan.data - dark) / (flat - dark)), save: values, dtype: float32}
  binned:     {op: mean, input: absorption, axis: [y, x], block: 4, save: value, dtype: float32}
  limits:     {op: quantile, input: absorption, q: [0.01, 0.99]}

output: ../results/tomography.h5
