# One snapshot in many files, some of which have no gas or no halos.
inputs:
  halo_mass: &snapshot
    file: ../sample_data/snap.*.hdf5
    dataset: /Group/GroupMass
    skip-absent: true
  density:     {<<: *snapshot, dataset: /PartType0/Density}
  temperature: {<<: *snapshot, dataset: /PartType0/Temperature}
  gas_mass:    {<<: *snapshot, dataset: /PartType0/Masses}
  unit:        {<<: *snapshot, dataset: /Header, attribute: UnitMass_in_Msun}
  h:           {<<: *snapshot, dataset: /Header, attribute: HubbleParam}

stages:
  mass_function:
    op: histogram
    input: halo_mass * unit / h
    bins: 20
    range: [1e10, 1e15]
    spacing: log
  phase_diagram:
    op: histogram
    input: [density, temperature]
    weights: gas_mass * unit / h
    bins: [32, 24]
    range: [[1e-7, 10], [1e3, 1e7]]
    spacing: log

output: ../results/simulation.h5
