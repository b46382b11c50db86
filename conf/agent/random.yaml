name: random
_target_: tlcrl.baselines.simple.Random
