# A compound table of simulation runs. The failed ones have NaN outputs.
inputs:
  runs: {file: ../sample_data/sweep.h5, dataset: /runs}

stages:
  front:   {op: skyline, input: [runs.mass, runs.lift, runs.spars], sense: [min, max, min], where: runs.stress < 350}
  winners: {op: take, input: runs, at: front.indices}

output: ../results/design_sweep.h5
