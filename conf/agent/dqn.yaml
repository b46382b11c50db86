name: dqn
_target_: tlcrl.learning.hyperparameters.Hyperparameters
