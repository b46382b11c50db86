# @package _global_
# Q-value reuse: sources first, then a target for each policy that they kept. Source seed i feeds target seed i.
defaults:
  - _reuse
  - _self_

budget:
  episodes: 200 # about 290,000 steps
policy_every: 50000

hydra:
  sweeper:
    grids:
      sources:
        agent.lr: 2.5e-5
      without_reuse:
        agent.lr: 2.5e-4,2.5e-5
      targets:
        reuse: sources
        source_policy: 0,1,2,3,4,5,final # n is the policy after n times policy_every steps
        agent.lr: 2.5e-4,2.5e-5
