# The noise, baseline, openings and dwell times of an ion channel's current.
inputs:
  x: {file: ../sample_data/channel.h5, dataset: /current}

stages:
  level:    {op: median, input: x}
  mad:      {op: median, input: abs(x - level)}
  overview: {op: mean, input: x, block: 10}
  baseline: {op: mean, input: x, where: x < level + 5 * mad, window: 500, center: true, min-count: 1}
  open:     {op: compute, input: x - baseline > 5}
  flips:    {op: take, input: open, where: "open != shift(open, 1)"}
  dwell:    {op: compute, input: "shift(flips.indices, -1) - flips.indices", save: values}
  typical:  {op: mean, input: dwell, by: flips}                                    # closed, open

output: ../results/channel.h5
