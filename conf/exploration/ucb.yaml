name: ucb
_target_: tlcrl.learning.exploration.UpperConfidenceBound
bonus: 1.0 # standard deviations between heads
