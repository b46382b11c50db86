# @package _global_
defaults:
  - override /agent: movement_dqn
  - override /abstraction: detailed
  - override /env: towns

env:
  priority: {bus: 6}
agent:
  lr: 1e-3
  lr_steps: ${budget.steps}
  batch_size: 256
  replay_size: 900000
  learning_starts: 720
  train_every: 2
  signals_per_update: null
  target_every: 400
  max_grad_norm: 10
exploration:
  end: 0.02
budget:
  episodes: null
  steps: 21600
eval:
  every: 0
checkpoint_every: 900
