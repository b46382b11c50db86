# @package _global_
defaults:
  - override /network: attention

abstraction:
  name: lane_counts
  _target_: tlcrl.traffic.lane_counts.LaneCounts
  frames: 1
