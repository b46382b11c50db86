# @package _global_
agent:
  name: pretrained
  _target_: tlcrl.runs.pretrained.Pretrained
brings:
  env.decision_interval: 2 # it learned at 5, and loses less time if it may end a green at a finer step
