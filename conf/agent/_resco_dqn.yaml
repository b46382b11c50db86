# @package _global_
# How the RESCO benchmark trains IDQN and MPLight. Not an agent itself.
defaults:
  - dqn@agent
  - _self_

agent:
  lr: 1e-3
  lr_final: null
  lr_steps: null
  gamma: 0.99
  double: false
  replay_size: 10000
  learning_starts: 32
  train_every: 1
  target_every: 500
  reward_scale: 1
budget:
  episodes: 100
