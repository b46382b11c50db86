# @package _global_
# Of the exploration paper's six learners, the plainest and the most elaborate.
hydra:
  sweeper:
    grids:
      dqn:
        prior: false
        seed: range(3)
      bdqn:
        heads: 10
        prior: true
        seed: range(3)
      baselines:
        seed: range(3)
