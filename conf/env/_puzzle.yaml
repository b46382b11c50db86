# @package _global_
# What chain and deep_sea share. Not a task itself.
defaults:
  - override /network: mlp
  - override /loss: squared

env:
  size: 10

# bsuite's settings for this kind of task.
network:
  hidden: [50, 50]
agent:
  lr: 1e-3
  lr_final: null
  lr_steps: null
  gamma: 0.99
  n_step: 1
  decide_every: null
  own_reward: false
  batch_size: 128
  replay_size: 10000
  learning_starts: 128
  train_every: 1
  target_every: 4
  reward_scale: 1
  mask_probability: 0.5
  prior_scale: 3
budget:
  episodes: 2000
eval:
  every: 50
  episodes: 1
