# @package _global_
defaults:
  - dqn@agent
  - _self_
  - override /abstraction: movement

agent:
  name: movement_dqn
  lr: 2e-3
  lr_final: 2e-5
  lr_steps: 25200
  gamma: 0.85
  batch_size: 64
  replay_size: 100000
  learning_starts: 200
  train_every: 2
  target_every: 100
  reward_scale: 0.15
budget:
  episodes: null
  steps: 25200 # 35 simulated hours at one decision in 5 s
