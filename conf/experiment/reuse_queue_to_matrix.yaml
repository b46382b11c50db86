# @package _global_
# The reuse paper: a matrix learner on top of a queue learner's Q-values.
defaults:
  - _transfer
  - _self_

study: reuse_queue_to_matrix

hydra:
  sweeper:
    grids:
      sources:
        abstraction: queue
