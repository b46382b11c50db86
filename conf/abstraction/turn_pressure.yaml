# @package _global_
defaults:
  - override /network: frap

abstraction:
  name: turn_pressure
  _target_: tlcrl.traffic.resco.TurnPressure
  frames: 1
