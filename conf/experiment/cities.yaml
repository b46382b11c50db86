# @package _global_
# The papers' open questions on real maps: do heads and priors learn faster than ε-greedy, under a dense reward and a
# sparse one, and does a source from another city help? First run `tlcrl scenario download=resco into=maps`.
study: cities
budget:
  episodes: 15
  steps: null
eval:
  every: 1
  episodes: 1

hydra:
  sweeper:
    params:
      seed: range(5)
      agent: movement_dqn
      agent.lr_steps: 3600
      reward: delay,throughput
      env: sumo
      env.yellow: 3
      env.all_red: 0
      env.min_green: 7
      env.max_steps: 240 # 20 minutes; most of the learning is over within two hours, so whole ones would not show it
    grids:
      cologne1:
        env.sumocfg: maps/cologne1/cologne1.sumocfg
      cologne8:
        env.sumocfg: maps/cologne8/cologne8.sumocfg
      ingolstadt1:
        env.sumocfg: maps/ingolstadt1/ingolstadt1.sumocfg
      ensembles:
        env.sumocfg: maps/cologne1/cologne1.sumocfg,maps/cologne8/cologne8.sumocfg,maps/ingolstadt1/ingolstadt1.sumocfg
        heads: 4
        prior: true
        exploration: greedy
      from_ingolstadt:
        reuse: ingolstadt1
        env.sumocfg: maps/cologne1/cologne1.sumocfg,maps/cologne8/cologne8.sumocfg
      from_cologne:
        reuse: cologne1
        env.sumocfg: maps/ingolstadt1/ingolstadt1.sumocfg
