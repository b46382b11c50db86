defaults:
  - epsilon_greedy
  - _self_

end: 0
steps: 28800 # 80 hours at one decision in 10 s
