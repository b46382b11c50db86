# @package _global_
# The exploration paper: six learners with ten seeds each, and two baselines with five.
defaults:
  - _paper
  - _self_

hydra:
  sweeper:
    params:
      reward.switch: 1.5
      reward.vehicles: box

      # From the implementation that the paper builds on.
      loss: huber
      loss.delta: 1.0
      agent.lr: 6.25e-5
      agent.train_every: 4
      agent.max_grad_norm: 5
      agent.mask_probability: 0.9
      agent.prior_scale: 10

      # Ours. That implementation's schedules are made for Atari, and the paper's agents learn in tens of episodes.
      agent.reward_scale: 0.1
      agent.replay_size: 100000
      agent.learning_starts: 1000
      agent.target_every: 500
      exploration.start: 1.0
      exploration.end: 0.01
      exploration.steps: 10000
    grids:
      dqn:
        agent: dqn
        prior: false,true
        seed: range(10)
      bdqn:
        agent: bdqn
        heads: 4,10
        prior: false,true
        seed: range(10)
      baselines:
        agent: random,constant
        agent.period: 20
        seed: range(5)
