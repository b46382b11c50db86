# @package _global_
defaults:
  - dqn@agent
  - _self_
  - override /abstraction: movement

compile_after: 4000 # its updates gain more from it than the others do
agent:
  name: movement_dqn
  lr: 1e-3
  lr_final: 2e-5
  lr_steps: 25200
  batch_size: 64
  replay_size: 100000
  learning_starts: 200
  train_every: 2
  signals_per_update: 4
  reward_scale: 0.15
budget:
  episodes: null
  steps: 25200 # 35 simulated hours at one decision in 5 s

brings:
  source=pretrained: # fine-tuning, with the parts that the shipped policy has
    abstraction: detailed
    reward: delay
    env.eval_decision_interval: 2 # it learns better at 5, and then loses less time at 2
    agent.fine_tune: true
    agent.trial_episodes: 3
    agent.lr: 2e-4
    agent.lr_steps: 28800
    agent.batch_size: 128
    agent.replay_size: 200000
    agent.learning_starts: 2000
    agent.train_every: 6
    agent.signals_per_update: 7
    agent.target_every: 900
    agent.max_grad_norm: 10
    exploration.start: 0.05
    eval.episodes: 1
    budget.steps: 28800 # 40 simulated hours
