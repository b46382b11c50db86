name: greedy
_target_: tlcrl.agents.dqn.exploration.Greedy
