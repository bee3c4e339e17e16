# Virtual detectors and centres of mass of a 4D-STEM scan.
inputs:
  p: {file: ../sample_data/stem.h5, dataset: /patterns, dims: [y, x, ky, kx]}

stages:
  k:      {op: compute, input: "hypot(index(p, ky) - 8, index(p, kx) - 8)"}
  bright: {op: sum, input: p, axis: [ky, kx], where: k < 3}                        # (y, x)
  dark:   {op: sum, input: p, axis: [ky, kx], where: 5 <= k < 8}
  com_y:  {op: mean, input: "index(p, ky) - 8", axis: [ky, kx], weights: p}
  com_x:  {op: mean, input: "index(p, kx) - 8", axis: [ky, kx], weights: p}

output: ../results/stem.h5
