name: epsilon_decay
_target_: tlcrl.agents.dqn.exploration.EpsilonDecay
start: 0.8
end: 0.2
factor: 0.95
steps: 360 # environment steps from one shrinking to the next
together: false # true makes one draw for all signals
