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
  prior_scale: 50 # for prior=true; the network's first values are about 0.001, and learned ones about 0.05
budget:
  episodes: 400
brings:
  reward: queue_length
  env.decision_interval: 10
  optimiser.alpha: 0.9 # Keras's
