# The first three Pareto fronts of each material, with every column of their rows.
inputs:
  beams: {file: ../sample_data/beams.h5, dataset: /beams}

stages:
  fronts:  {op: skyline, input: [beams.mass, beams.sag], by: beams.material, ranks: 3}
  winners: {op: take, input: beams, at: fronts.indices}

output: ../results/materials.h5
