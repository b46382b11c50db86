# @package _global_
defaults:
  - override /network: mlp

abstraction:
  name: queue_phase
  _target_: tlcrl.traffic.abstractions.QueuePhase
  frames: 4
