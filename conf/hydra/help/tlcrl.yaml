app_name: tlcrl train
header: ""
footer: ""
template: |
  usage: tlcrl train [-m] [--config-dir DIR] [key=value ...]

    tlcrl train agent=bdqn heads=4 episodes=50              one run, in this process
    tlcrl train -m agent=bdqn heads=4,10 'seed=range(3)'    a sweep over every combination
    tlcrl train -m 'agent.lr=log(1e-5,1e-3)' samples=20     a random search
    tlcrl train -m 'agent.lr=log(1e-5,1e-3)' hydra/sweeper=optuna
    tlcrl train experiment=exploration_grid seed=0,1        a study; a value given here replaces the study's own
    tlcrl train experiment=exploration_grid dry_run=true    its jobs, core-hours and disk, without running it

  The same command again skips finished runs, resumes stopped ones and retries failed ones. A larger
  `episodes` or `steps` continues them. Ctrl-C saves checkpoints first.

  A sweep goes to SLURM where a cluster is configured. `hydra/launcher=local`, `slurm` or `daic` chooses.
  `--cfg job` prints a job's keys, `--cfg hydra` the launcher's, and `--hydra-help` Hydra's other flags.

  The exit code is 0 when all runs are done, 1 when one is not, 2 for a mistake in the command, and
  128 plus the signal when it was stopped.

  == Config groups ==

  $APP_CONFIG_GROUPS

  == Keys ==

  $CONFIG
