# @package _global_
defaults:
  - _self_
  - override /abstraction: lane_waits
  - override /loss: squared

agent:
  name: ippo
  _target_: tlcrl.agents.ppo.learner.Ppo
  lr: 2.5e-4
  lr_final: null
  lr_steps: null
  gamma: 0.99
  batch_size: 256
  reward_scale: 1
  max_grad_norm: 0.5
  rollout_steps: 1024
  epochs: 4
  gae_lambda: 0.95
  clip: 0.1
  value_weight: 2 # of loss=squared, which is half the squared error
  entropy_weight: 0.001
  standardise_by_signal: true
  draws_in_tests: true
budget:
  episodes: 1400
brings:
  reward: total_wait
  env.decision_interval: 10
  network.gain: 1 # LeCun's
  optimiser.eps: 1e-5
