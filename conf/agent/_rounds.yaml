# @package _global_
# How PressLight and both kinds of CoLight are trained. Not an agent itself.
agent:
  _target_: tlcrl.agents.dqn.rounds.DqnInRounds
  lr: 1e-3
  lr_final: null
  lr_steps: null
  gamma: 0.8
  double: false
  batch_size: 20
  replay_size: 10000
  replay_per_signal: true
  learning_starts: 0
  train_every: 1 # episodes in a round
  target_every: 5 # rounds by which the targets' weights lag
  reward_scale: 0.05
  sample_size: 1000 # decisions that a round learns from
  epochs: 100
  patience: 10 # epochs without a gain on the held-out share, after which a round ends
  held_out: 0.3
