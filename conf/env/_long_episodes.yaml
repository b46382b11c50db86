# @package _global_
# For scenarios whose episodes have about 2,000 steps. Not a scenario itself.
budget:
  episodes: 20
