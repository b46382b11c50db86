# Kuhn, He, Starre and Oliehoek: training episodes against environment steps, as a moving average with one
# standard error, for return and episode length. The paper does not give its window.
- &curves
  name: reuse-figure2
  where: {study: reuse_learning_rates, abstraction: queue}
  metric: [return, length]
  rows: train
  x: env_step
  smooth: 10
  last: 10
  band: sem
  y_scale: linear
  group_by: [abstraction, agent.lr]
- {<<: *curves, name: reuse-figure3, where: {study: reuse_learning_rates, abstraction: matrix}}
- {<<: *curves, name: reuse-figure4, where: {study: reuse_abstractions, abstraction: [queue, matrix]}}
- {<<: *curves, name: reuse-figure5, where: {study: reuse_abstractions, abstraction: [queue_phase, matrix]}}
- &targets
  <<: *curves
  name: reuse-figure6
  where: {study: reuse_queue_to_matrix, abstraction: matrix}
  group_by: source.step
  panels: agent.lr
- {<<: *targets, name: reuse-figure7, source_cost: true}
- {<<: *targets, name: reuse-figure8, where: {study: reuse_matrix_to_matrix}, source_cost: true}
- {<<: *targets, name: reuse-figure8-without-cost, where: {study: reuse_matrix_to_matrix}}

- &scores
  <<: *curves
  name: reuse-learning-rates-scores
  kind: scores
  where: {study: reuse_learning_rates}
  metric: [return, length, delay]
- {<<: *scores, name: reuse-abstractions-scores, where: {study: reuse_abstractions}}
- &queue-to-matrix
  <<: *scores
  name: reuse-queue-to-matrix-scores
  where: {study: reuse_queue_to_matrix}
  group_by: [abstraction, source.step]
  panels: agent.lr
- &matrix-to-matrix {<<: *queue-to-matrix, name: reuse-matrix-to-matrix-scores, where: {study: reuse_matrix_to_matrix}}
- {<<: *queue-to-matrix, name: reuse-queue-to-matrix-transfer, kind: transfer}
- {<<: *matrix-to-matrix, name: reuse-matrix-to-matrix-transfer, kind: transfer}
- name: reuse-hyperparameters
  kind: hyperparameters
  where:
    study: [reuse_learning_rates, reuse_abstractions, reuse_queue_to_matrix, reuse_matrix_to_matrix]
