defaults:
  - epsilon_decay
  - _self_

steps: 1440 # a round of four hours at one decision in 10 s
