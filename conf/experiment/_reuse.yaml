# @package _global_
# The reuse paper. It reports training episodes; the sparse greedy evaluations and the five seeds are ours.
defaults:
  - _paper
  - _self_

eval:
  every: 20
  episodes: 1

hydra:
  sweeper:
    params:
      seed: range(5)
      env: grid_heavy
      env.speed: 70
      env.car_pr: 0.8
      env.car_tm: 1000
      env.max_steps: 5000
      env.box: 50
      reward.switch: 0.1
      reward.vehicles: all

      # From the DQN of the authors' group.
      agent: dqn
      heads: 1
      prior: false
      loss: squared
      agent.reward_scale: 1
      agent.max_grad_norm: null
      agent.replay_size: 30000
      agent.learning_starts: 30000
      agent.train_every: 1
      agent.target_every: 5000
      exploration.start: 0.1
      exploration.end: 0.1
      exploration.steps: 1
