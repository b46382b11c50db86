- &curves
  name: exploration
  where: {study: exploration_woodhull_heavy}
  x: episode
  until: 12
  smooth: 1
  band: sem
- {<<: *curves, name: exploration-scores, kind: scores, metric: [return, delay], last: 1}
