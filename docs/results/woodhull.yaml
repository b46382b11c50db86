- &curves
  name: exploration
  where: {study: exploration_woodhull}
  x: episode
  until: 4
  smooth: 1
  band: sem
- {<<: *curves, name: exploration-scores, kind: scores, metric: [return, delay], last: 1}
