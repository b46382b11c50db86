# @package _global_
# exploration_eastchester_heavy as published in docs/results.md.
defaults:
  - exploration_eastchester_heavy
  - _results_bronx
  - _self_

budget:
  episodes: 10
