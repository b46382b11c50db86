# Oren, Starre and Oliehoek: greedy evaluations against training episodes, with a moving average of 5,
# and 95% bands for the best and the worst learner.
- &curves
  name: exploration-figure4
  where: {study: exploration_grid}
  x: episode
  smooth: 5
  band: ci95
  best_worst: true
  y_scale: linear
- {<<: *curves, name: exploration-figure5, where: {study: exploration_woodhull}}
- {<<: *curves, name: exploration-figure6, where: {study: exploration_eastchester}}
- {<<: *curves, name: exploration-figure7, where: {study: exploration_woodhull_heavy}}
- &raw
  <<: *curves
  name: exploration-figure8a
  smooth: 1
  band: none
  best_worst: false
- {<<: *raw, name: exploration-figure8b, where: {study: exploration_woodhull_heavy}}
- {<<: *curves, name: exploration-figure9, where: {study: exploration_eastchester_heavy}}

- name: exploration-delay
  where: &all
    study:
      - exploration_grid
      - exploration_woodhull
      - exploration_eastchester
      - exploration_woodhull_heavy
      - exploration_eastchester_heavy
  metric: delay
  x: episode
  best_worst: true
- &scores
  name: exploration-scores
  kind: scores
  where: *all
  x: episode
- {<<: *scores, name: exploration-delay-scores, metric: delay}
- {name: exploration-hyperparameters, kind: hyperparameters, where: *all}
