# @package _global_
agent:
  name: advanced_max_pressure
  _target_: tlcrl.agents.rules.advanced.AdvancedMaxPressure
  weight: 1 # of the current green's demand against the largest pressure
brings:
  env.decision_interval: 15
