# @package _global_
defaults:
  - _rounds
  - _self_
  - override /abstraction: lane_counts
  - override /exploration: _colight
  - override /loss: squared
  - override /optimiser: rmsprop

agent:
  name: colight
  train_every: 4
budget:
  episodes: 400
brings:
  reward: queue_length
  env.decision_interval: 10
  optimiser.alpha: 0.9 # Keras's
