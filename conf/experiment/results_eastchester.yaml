# @package _global_
# exploration_eastchester as published in docs/results.md.
defaults:
  - exploration_eastchester
  - _results_bronx
  - _self_

budget:
  episodes: 8
