# Training episodes against steps, as in the paper.
- &curves
  name: reuse-abstractions
  where: {study: results_reuse, source.step: null}
  metric: [return, length]
  rows: train
  x: env_step
  until: 200000
  smooth: 10
  last: 10
  band: sem
  y_scale: linear
  group_by: [abstraction, agent.lr]
  baseline: {abstraction: matrix, agent.lr: 2.5e-5}
- {<<: *curves, name: reuse-abstractions-scores, kind: scores, metric: [return, length, delay]}
- {<<: *curves, name: reuse-rates-scores, kind: scores, where: {study: results_reuse, source.step: null, abstraction: matrix}, until: 100000}
- &targets
  <<: *curves
  name: reuse-targets
  where: {study: results_reuse, abstraction: matrix, agent.lr: 2.5e-5}
  group_by: [source.step, source.abstraction.name]
  smooth: 3
  last: 5
  baseline: {}
- {<<: *targets, name: reuse-targets-with-cost, source_cost: true}
- {<<: *targets, name: reuse-transfer, kind: transfer}
