# @package _global_
defaults:
  - override /network: movement

abstraction:
  name: movement
  _target_: tlcrl.traffic.movement.Movements
  frames: 1
