# A density grid with its percentiles and densest cells, and a density profile around one point.
inputs:
  gas: {file: ../sample_data/box.hdf5, dataset: /PartType0}

stages:
  x: {op: compute, input: "gas.Coordinates[:, 0]"}
  y: {op: compute, input: "gas.Coordinates[:, 1]"}
  z: {op: compute, input: "gas.Coordinates[:, 2]"}
  grid:
    op: histogram
    input: [x, y, z]
    weights: gas.Masses / (100 / 32)**3
    bins: 32
    range: [[0, 100], [0, 100], [0, 100]]
  levels:  {op: quantile, input: grid, where: grid > 0, q: [0.1, 0.5, 0.9]}
  densest: {op: top, input: grid, k: 100}
  r:       {op: compute, input: sqrt((x - 51)**2 + (y - 23)**2 + (z - 65)**2)}
  shells:  {op: histogram, input: r, weights: gas.Masses, bins: 10, range: [0.5, 20], spacing: log}
  profile: {op: compute, input: "shells / (4 / 3 * pi * (shells.edges[1:]**3 - shells.edges[:-1]**3))", save: values}

output: ../results/density.h5
