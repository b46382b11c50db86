# @package _global_
# exploration_woodhull as published in docs/results.md.
defaults:
  - exploration_woodhull
  - _results_bronx
  - _self_

budget:
  episodes: 4
