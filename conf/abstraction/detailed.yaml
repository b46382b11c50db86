# @package _global_
defaults:
  - override /network: packed

abstraction:
  name: detailed
  _target_: tlcrl.traffic.details.DetailedMovements
  frames: 1
  details: [lanes, arrivals, conflicts, neighbours, site, priority]
