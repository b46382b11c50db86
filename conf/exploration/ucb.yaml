name: ucb
_target_: tlcrl.agents.dqn.exploration.UpperConfidenceBound
bonus: 1.0 # standard deviations between heads
