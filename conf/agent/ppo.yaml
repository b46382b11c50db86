# @package _global_
defaults:
  - _self_
  - override /abstraction: movement

agent:
  name: ppo
  _target_: tlcrl.agents.ppo.learner.Ppo
  lr: 1e-3
  lr_final: 2e-5
  lr_steps: 36000
  batch_size: 128
  max_grad_norm: 0.5
  rollout_steps: 360 # environment steps between two rounds of updates
  epochs: 4 # passes over them in a round
  gae_lambda: 0.8
  clip: 0.2
  value_weight: 0.5
  entropy_weight: 0.01
budget:
  episodes: null
  steps: 36000 # 50 simulated hours at one decision in 5 s
