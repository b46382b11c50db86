# @package _global_
defaults:
  - override /network: attention

abstraction:
  name: pressure_demand
  _target_: tlcrl.traffic.lane_counts.PressureDemand
  frames: 1
