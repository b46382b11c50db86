name: epsilon_greedy
_target_: tlcrl.agents.dqn.exploration.EpsilonGreedy
start: 1.0
end: 0.01
steps: 1000 # environment steps from start to end
vote: false # act on the heads' vote, and not on one head for a whole episode
