# @package _global_
# Every method on every map under one set of timing rules, each learner for the budget of its preset.
# docs/leaderboard.md has the commands that put the maps into maps/.
study: leaderboard
eval:
  every: 20
  episodes: 3

hydra:
  sweeper:
    params:
      seed: range(5)
      env: sumo
      env.sumocfg: >-
        maps/cologne1/cologne1.sumocfg, maps/cologne8/cologne8.sumocfg, maps/ingolstadt1/ingolstadt1.sumocfg,
        maps/ingolstadt7/ingolstadt7.sumocfg, maps/ingolstadt21/ingolstadt21.sumocfg,
        maps/hangzhou/hangzhou.sumocfg, maps/jinan/jinan.sumocfg
      env.yellow: 3
      env.all_red: 0
      env.min_green: 7
    grids:
      learners:
        agent: movement_dqn,ppo,idqn,ippo,mplight,presslight,colight,advanced_colight
        episodes: null # named, so that episodes=N on the command line reaches this grid too
      untrained:
        agent: pretrained,plan,random,actuated,webster,sotl,greedy,max_pressure,advanced_max_pressure
        episodes: 0
