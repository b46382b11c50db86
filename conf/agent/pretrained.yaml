# @package _global_
agent:
  name: pretrained
  _target_: tlcrl.runs.pretrained.Pretrained
brings:
  env.decision_interval: 2
