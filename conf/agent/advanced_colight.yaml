# @package _global_
defaults:
  - _rounds
  - _self_
  - override /abstraction: pressure_demand
  - override /exploration: _advanced_colight
  - override /loss: squared

agent:
  name: advanced_colight
  replay_size: 12000
  sample_size: 3000
  prior_scale: 50 # for prior=true; the network's first values are about 0.001, and learned ones about 0.05
budget:
  episodes: 80
brings:
  reward: queue_length
  env.decision_interval: 15
  network.attention_heads: 5
