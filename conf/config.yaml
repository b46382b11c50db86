# A preset can override only the groups listed before its own.
defaults:
  - _self_
  - learner
  - network: conv
  - loss: huber
  - optimiser: adam
  - exploration: epsilon_greedy
  - abstraction: matrix
  - reward: van_der_pol
  - sensors: perfect
  - agent: dqn
  - env: grid
  - experiment: null
  - override hydra/launcher: ${tlcrl_launcher:} # $TLCRL_LAUNCHER, else slurm where a cluster is configured, else local
  - override hydra/sweeper: planner
  - override hydra/help: tlcrl
  - override hydra/hydra_logging: none
  - override hydra/job_logging: none

# Runs go to `out`, so Hydra needs no folder of its own.
hydra:
  output_subdir: null
  run:
    dir: .

seed: 0 # weights, acting, masks and replay sampling
traffic_seed: 0 # the traffic, which all agents and seeds share

# Training ends at whichever comes first. With neither set, `budget` holds the presets' default.
episodes: null
steps: null
budget:
  episodes: 80
  steps: null

eval:
  every: 5 # episodes; 0 turns evaluation off
  episodes: 3

out: runs
device: auto
threads: 1
workers: 1 # simulators that one run steps at the same time, each in a process of its own
checkpoint_every: 120 # seconds
restart: false # set an existing run aside and start afresh
on_change: stop # when the training code has changed under a run: stop, accept or restart
study: null # set by experiment files, so that `tlcrl figures` knows which figures to draw

wandb:
  mode: auto
  project: tlcrl
  entity: null
