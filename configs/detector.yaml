# A stack of bitshuffle+LZ4 frames, with a sentinel between modules and a mask of bad pixels.
inputs:
  frames: {file: ../sample_data/frames.h5, dataset: /entry/data/data, missing: 65535}
  mask:   {file: ../sample_data/frames.h5, dataset: /entry/instrument/detector/pixel_mask}

stages:
  good:       {op: compute, input: frames, where: mask == 0}
  projection: {op: max, input: good, axis: 0}
  summed:     {op: sum, input: good, axis: 0}
  hits:       {op: filter-count, input: good, where: good >= 5, axis: [1, 2]}
  hot_pixels: {op: filter-count, input: summed, where: summed > 100 * summed.count, save: indices}
  intensity:  {op: histogram, input: good, bins: 64, range: [0, 64]}

output: ../results/detector.h5
