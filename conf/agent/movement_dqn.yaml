# @package _global_
defaults:
  - dqn@agent
  - _self_
  - override /abstraction: movement

agent:
  name: movement_dqn
  lr: 2e-3
  lr_final: 5e-5
  lr_steps: 20000
  gamma: 0.9
  n_step: 3
  batch_size: 64
  replay_size: 100000
  learning_starts: 200
  train_every: 1
  target_every: 100
  reward_scale: 0.005
