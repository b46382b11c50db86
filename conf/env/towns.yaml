# @package _global_
defaults:
  - _traffic@env
  - _self_
  - override /reward: delay

env:
  name: towns
  _target_: tlcrl.traffic.scenarios.towns.Towns
  seconds: 1800 # of each episode
  load: [0.1, 1.1] # a number, or a range to draw from; at 1, the busiest signal gets about as much as it can take
  scale: 1 # multiplies the demand
  town: null # a number keeps to that town's streets; null draws new ones for each episode
