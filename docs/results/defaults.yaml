- &curves
  name: defaults
  x: episode
  smooth: 1
  band: sem
  width: 5
- {<<: *curves, name: defaults-scores, kind: scores, metric: [return, delay], last: 1}
