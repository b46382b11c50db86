# @package _global_
# What the studies of both papers share. It states each setting, so that a change of tlcrl's defaults moves no study.
# Values are written as on the command line, which replaces them. A job that has no such key does without it.
hydra:
  sweeper:
    params:
      traffic_seed: 0
      abstraction.frames: 4

      env.decision_interval: 1
      env.yellow: 6
      env.all_red: 0
      env.min_green: 0
      env.max_red: null
      env.cell: 4

      reward: van_der_pol
      reward.emergency: 0.2
      reward.delay: 0.3
      reward.wait: 0.3

      network.hidden: [512]
      network.dueling: false
      network.layer_norm: false
      exploration: epsilon_greedy

      agent.lr_final: null
      agent.lr_steps: null
      agent.gamma: 0.99
      agent.double: true
      agent.n_step: 1
      agent.batch_size: 32
      agent.fold_forced: false
      agent.decide_every: null
      agent.own_reward: false
      agent.priority_exponent: null
