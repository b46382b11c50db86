# The signal timing of both papers. Not a scenario itself.
defaults:
  - _traffic
  - _self_

decision_interval: 1
yellow: 6
all_red: 0
min_green: 0
max_red: null
max_hold: 0
interlock: false
