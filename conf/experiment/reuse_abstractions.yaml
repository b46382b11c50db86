# @package _global_
# The reuse paper: how much of the state does an agent need to see?
defaults:
  - _reuse
  - _self_

study: reuse_abstractions
budget:
  episodes: 400 # about 600,000 steps

hydra:
  sweeper:
    params:
      abstraction: queue,queue_phase,matrix
      agent.lr: 2.5e-5
