# The invariant mass of muon pairs that fired a trigger, its profile, and the heaviest events.
inputs:
  e: {file: ../sample_data/muons.h5, dataset: /events}

stages:
  mass:
    op: compute
    input: sqrt(2 * e.pt1 * e.pt2 * (cosh(e.eta1 - e.eta2) - cos(e.phi1 - e.phi2)))
    where: (e.trigger >> 40) & 1
  spectrum: {op: histogram, input: mass, bins: 40, range: [50, 130]}
  profile:  {op: std, input: mass, ddof: 1, by: {value: e.eta1, bins: 8, range: [-2, 2]}}
  error:    {op: compute, input: profile / sqrt(profile.count), save: values}
  heaviest: {op: top, input: mass, k: 20}
  events:   {op: take, input: e, at: heaviest.indices}
  vetoed:   {op: filter-count, input: e.trigger, where: e.trigger >> 63}

output: ../results/muons.h5
