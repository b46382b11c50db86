# What the four Bronx scenarios share. Not a scenario itself.
defaults:
  - _paper_timing
  - _long_episodes
  - _self_

max_steps: 2400 # trips depart for 1,800 s, and the streets then empty
