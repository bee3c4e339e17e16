# A compound table of simulation runs. The failed ones have NaN outputs.
inputs:
  mass:   &table {file: ../sample_data/sweep.h5, dataset: /runs, field: mass}
  lift:   {<<: *table, field: lift}
  stress: {<<: *table, field: stress}
  span:   {<<: *table, field: span}
  spars:  {<<: *table, field: spars}

stages:
  front:      {op: skyline, input: [mass, lift, spars], sense: [min, max, min], where: stress < 350}
  best_span:  {op: take, input: span, at: front.indices}
  best_spars: {op: take, input: spars, at: front.indices}

output: ../results/design_sweep.h5
