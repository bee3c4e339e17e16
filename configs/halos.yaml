# The mass, highest temperature, centre and profile of each halo in a periodic box.
inputs:
  gas:  {file: ../sample_data/box.hdf5, dataset: /PartType0}
  halo: {file: ../sample_data/box.hdf5, dataset: /PartType0/HaloID, missing: -1}
  box:  {file: ../sample_data/box.hdf5, dataset: /Header, attribute: BoxSize}

stages:
  mass:     {op: sum, input: gas.Masses, by: halo}
  hottest:  {op: max, input: gas.Temperature, by: halo}
  anchor:   {op: min, input: gas.Coordinates, axis: 0, by: halo, save: none}       # (halo, 3)
  offset:   {op: compute, input: (gas.Coordinates - ungroup(anchor) + box / 2) % box - box / 2}
  middle:   {op: mean, input: offset, axis: 0, by: halo, weights: gas.Masses, save: none}
  centre:   {op: compute, input: (anchor + middle) % box, save: values}            # (halo, 3)
  r2:       {op: sum, input: (offset - ungroup(middle))**2, axis: 1, save: none}
  profiles: {op: histogram, input: sqrt(r2), by: halo, weights: gas.Masses, bins: 8, range: [0.2, 10], spacing: log}

output: ../results/halos.h5
