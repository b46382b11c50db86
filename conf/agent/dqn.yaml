name: dqn
_target_: tlcrl.agents.dqn.hyperparameters.Hyperparameters
