# @package _global_
defaults:
  - override /network: mlp

abstraction:
  name: queue
  _target_: tlcrl.traffic.abstractions.Queue
  frames: 4
