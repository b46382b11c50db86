- &curves
  name: exploration
  where: {study: exploration_eastchester_heavy}
  x: episode
  until: 10
  smooth: 1
  band: sem
- {<<: *curves, name: exploration-scores, kind: scores, metric: [return, delay], last: 1}
