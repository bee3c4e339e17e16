# Frames of a scattering experiment that steps through four delays, again and again.
inputs:
  frames: {file: ../sample_data/frames.h5, dataset: /entry/data/data, missing: 65535}
  mask:   {file: ../sample_data/frames.h5, dataset: /entry/instrument/detector/pixel_mask}

stages:
  good:     {op: compute, input: frames, where: mask == 0}
  radius:   {op: compute, input: "sqrt((index(frames, 1) - 24)**2 + (index(frames, 2) - 32)**2)"}
  delay:    {op: compute, input: "index(frames, 0) % 4"}
  profile:  {op: mean, input: good, axis: [1, 2], by: {value: radius, bins: 20, range: [0, 40]}}
  by_delay: {op: mean, input: good, axis: 0, by: delay}
  noise:    {op: std, input: good, axis: 0, ddof: 1}
  binned:   {op: sum, input: good, axis: [1, 2], block: 4}
  centre_x: {op: mean, input: "index(frames, 2)", axis: [1, 2], weights: good}

output: ../results/scattering.h5
