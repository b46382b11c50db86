# @package _global_
exploration:
  name: noisy
  _target_: tlcrl.agents.dqn.exploration.Greedy
network:
  noise: 0.5 # initial scale of the learned weight noise
