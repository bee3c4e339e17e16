# format1.h5 is what this config gave in the first release of format 1. Neither file may change.
version: 1
inputs:
  x: {file: input.h5, dataset: x, missing: -1}
stages:
  some:    {op: filter-count, input: x, where: x > 3, save: [values, indices]}
  top:     {op: max, input: x, axis: 0}
  bottom:  {op: min, input: some}
  bins:    {op: histogram, input: x, bins: 4}
  plane:   {op: histogram, input: ["x[:, 0]", "x[:, 1]"], bins: 2, weights: "x[:, 2] / 3"}
  rising:  {op: prefix-max, input: x, save: [values, records]}
  falling: {op: prefix-min, input: x, axis: 1, exclusive: true}
  front:   {op: skyline, input: x, sense: [min, max, min]}
  total:   {op: sum, input: x}
  average: {op: mean, input: x, axis: 1}
  twice:   {op: compute, input: 2 * x, save: values}
  rows:    {op: take, input: x, at: top.index}
