# @package _global_
# The reuse paper: does each abstraction converge at either learning rate?
defaults:
  - _reuse
  - _self_

study: reuse_learning_rates
budget:
  episodes: 400 # about 600,000 steps

hydra:
  sweeper:
    params:
      abstraction: queue,matrix
      agent.lr: 2.5e-4,2.5e-5
