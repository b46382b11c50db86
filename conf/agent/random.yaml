name: random
_target_: tlcrl.agents.rules.simple.Random
