# @package _global_
defaults:
  - _rounds
  - _self_
  - override /abstraction: lane_segments
  - override /exploration: epsilon_decay
  - override /loss: squared
  - override /optimiser: rmsprop

agent:
  name: presslight
budget:
  episodes: 300
brings:
  reward: queue_pressure
  env.decision_interval: 10
  optimiser.alpha: 0.9 # Keras's
