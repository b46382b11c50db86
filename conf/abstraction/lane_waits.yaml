# @package _global_
defaults:
  - override /network: separate_conv

abstraction:
  name: lane_waits
  _target_: tlcrl.traffic.resco.LaneWaits
  frames: 1
