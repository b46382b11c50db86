# @package _global_
# exploration_woodhull_heavy as published in docs/results.md.
defaults:
  - exploration_woodhull_heavy
  - _results_bronx
  - _self_

budget:
  episodes: 12
