name: huber
_target_: tlcrl.agents.dqn.losses.Huber
delta: 1.0
