# Keys that Hydra's own Optuna sweeper also has keep their names.
defaults:
  - sampler: tpe
  - _self_

_target_: hydra_plugins.tlcrl_plugin.sweepers.Optuna
params: {} # key: range or choices, written as on the command line
n_trials: 20
n_jobs: 2 # trials that are launched together
max_failure_rate: 0.5 # the share of failed trials above which the search stops
study_name: null
storage: null # a database such as sqlite:///search.db, for Optuna's own tools
metric: return # a column of the evaluations
direction: null # minimize or maximize; null takes the metric's own
last: 5 # the evaluations that make a run's score
