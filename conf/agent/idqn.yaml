# @package _global_
defaults:
  - _resco_dqn
  - _self_
  - override /abstraction: lane_waits
  - override /exploration: _resco

compile_after: null # its time goes into matrix products, which the compiler leaves as they are
agent:
  name: idqn
  replay_per_signal: true
brings:
  reward: total_wait
  env.decision_interval: 10
