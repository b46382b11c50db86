_target_: optuna.samplers.TPESampler
seed: 0 # so the same command repeats its trials, and skips those that are finished
n_startup_trials: 10 # drawn at random
constant_liar: true # keeps the trials of one batch apart
