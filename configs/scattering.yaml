# A radial profile of each calibrated frame, and the mean image in each bin of the pump-probe delay.
inputs:
  darks: {file: ../sample_data/pump_probe.h5, dataset: /dark/frames, dims: [frame, y, x]}
  run:   {file: ../sample_data/pump_probe.h5, dataset: /run, dims: [frame, y, x]}  # frames, delay
  gain:  {file: ../sample_data/pump_probe.h5, dataset: /gain}

stages:
  dark:     {op: mean, input: darks, axis: frame}
  photons:  {op: compute, input: (run.frames - dark) * gain}
  radius:   {op: compute, input: "hypot(index(photons, y) - 12, index(photons, x) - 16)"}
  profile:  {op: mean, input: photons, axis: [y, x], by: {value: radius, bins: 16, range: [0, 16]}}
  by_delay: {op: mean, input: photons, axis: frame, by: {value: run.delay, bins: 4, range: [-1, 3]}}

output: ../results/scattering.h5
