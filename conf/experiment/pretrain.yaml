# @package _global_
defaults:
  - override /agent: movement_dqn
  - override /abstraction: detailed
  - override /env: towns

env:
  load: [0.15, 1.0]
  seconds: 1500
  priority: {bus: 6}
agent:
  lr: 1e-3
  lr_steps: ${budget.steps}
  batch_size: 256
  replay_size: 900000
  learning_starts: 600
  train_every: 2
  signals_per_update: null
  target_every: 400
  max_grad_norm: 10
exploration:
  start: 0.5
  end: 0.02
budget:
  episodes: null
  steps: 15000
eval:
  every: 0
checkpoint_every: 900
