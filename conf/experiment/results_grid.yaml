# @package _global_
# exploration_grid as published in docs/results.md.
defaults:
  - exploration_grid
  - _self_

budget:
  episodes: 50
