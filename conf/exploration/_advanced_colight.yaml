defaults:
  - epsilon_decay
  - _self_

steps: 240 # an hour at one decision in 15 s
together: true
