# @package _global_
# The shipped policy, which docs/pretrained.md describes. `python -m benchmarks.ship RUN` puts it into the package.
defaults:
  - override /agent: movement_dqn
  - override /abstraction: detailed
  - override /env: towns

study: pretrain
env:
  load: [0.15, 1.0]
  seconds: 1500
  priority: {bus: 6} # so that the policy knows what to do with a user's weights
  interlock: false # it learns without that help
agent:
  lr_steps: ${budget.steps}
  batch_size: 256
  replay_size: 900000 # with room for nine signals in every step
  learning_starts: 600
  signals_per_update: null
  target_every: 500
  max_grad_norm: 10
exploration:
  start: 0.5
  end: 0.02
budget:
  episodes: null
  steps: 170000
eval:
  every: 0
checkpoint_every: 900 # one takes over a gigabyte
