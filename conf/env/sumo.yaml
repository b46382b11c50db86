# @package _global_
defaults:
  - _traffic@env
  - _self_
  - override /reward: delay

env:
  name: sumo
  _target_: tlcrl.traffic.scenarios.sumo.Sumo
  sumocfg: null # or a list of them, which take turns
  # Each of these replaces what the sumocfg names. A network with route files needs no sumocfg.
  net_file: null
  route_files: null
  additional_files: null
  extra_files: null # additional files that are loaded after the scenario's own
  eval_route_files: null # other demand for evaluation; null evaluates on the training trips
  begin: null # seconds or h:m:s; null takes the sumocfg's
  end: null
  scale: 1 # multiplies the demand; with [low,high], each episode draws its own
