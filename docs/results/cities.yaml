- &curves
  name: cities
  where: {study: cities}
  metric: delay
  x: env_step
  smooth: 1
  band: sem
  panels: reward
- {<<: *curves, name: cities-scores, kind: scores}
