name: dqn
_target_: tlcrl.agents.dqn.learner.Dqn
