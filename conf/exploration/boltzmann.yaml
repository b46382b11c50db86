name: boltzmann
_target_: tlcrl.agents.dqn.exploration.Boltzmann
start: 1.0 # temperature, in scaled reward
end: 0.01
steps: 3000
