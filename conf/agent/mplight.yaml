# @package _global_
defaults:
  - _resco_dqn
  - _self_
  - override /abstraction: turn_pressure
  - override /exploration: _resco

agent:
  name: mplight
brings:
  reward: queue_difference
  env.decision_interval: 10
