# @package _global_
# What `make run` trains: DQN beside the two baselines on the single crossing.
study: quickstart
budget:
  episodes: 50
agent:
  lr_steps: 16000 # so that the learning rate has fallen by then
eval:
  every: 2
  episodes: 2

hydra:
  sweeper:
    params:
      agent: dqn,random,constant
      seed: 0,1,2
