# @package _global_
# The reuse paper's four studies as published in docs/results.md. They share their runs.
defaults:
  - _reuse
  - _self_

study: results_reuse
policy_every: 50000

hydra:
  sweeper:
    params:
      seed: range(3)
      agent.lr: 2.5e-5
      steps: 200000
    grids:
      vectors:
        abstraction: queue,queue_phase
      matrix:
        abstraction: matrix
      fast_queue:
        abstraction: queue
        agent.lr: 2.5e-4
      fast_matrix:
        agent.lr: 2.5e-4
        steps: 100000
      from_queue:
        reuse: fast_queue # at the paper's lower rate, queue learns nothing in this many steps
        source_policy: 4
        steps: 100000
      from_matrix:
        reuse: matrix
        source_policy: 2
        steps: 80000
