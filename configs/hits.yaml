# Keeps the frames that hit a crystal, from behind an Eiger master, and finds their peaks.
inputs:
  frames:
    file: ../sample_data/crystals_master.h5
    dataset: /entry/data/data_*
    dims: [frame, y, x]
    missing: 65535

stages:
  lit:    {op: filter-count, input: frames, where: frames >= 10, axis: [y, x]}
  hits:   {op: take, input: frames, where: lit.count >= 20, fill: 65535, compress: gzip}
  across: {op: max, input: hits, axis: x, window: 3, center: true, min-count: 1, save: none}
  around: {op: max, input: across, axis: y, window: 3, center: true, min-count: 1, save: none}
  peaks:  {op: filter-count, input: hits, where: hits == around and hits >= 10, save: [values, indices]}

output: ../results/hits.h5
