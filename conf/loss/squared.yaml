name: squared
_target_: tlcrl.agents.dqn.losses.Squared
