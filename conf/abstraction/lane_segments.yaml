# @package _global_
defaults:
  - override /network: separate_mlp

abstraction:
  name: lane_segments
  _target_: tlcrl.traffic.lane_counts.LaneSegments
  frames: 1
  segments: 3 # equal parts of each lane
