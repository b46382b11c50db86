- &curves
  name: exploration
  where: {study: exploration_grid}
  x: episode
  until: 50
  best_worst: true
  y_scale: linear
- {<<: *curves, name: exploration-scores, kind: scores, metric: [return, delay]}
