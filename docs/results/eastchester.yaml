- &curves
  name: exploration
  where: {study: exploration_eastchester}
  x: episode
  until: 8
  smooth: 1
  band: sem
- {<<: *curves, name: exploration-scores, kind: scores, metric: [return, delay], last: 1}
