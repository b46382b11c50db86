# For runs outside the papers' studies. `metric=` draws the entries whose names have {metric}.
- name: "{metric}"
- name: "{metric}-raw"
  rows: eval
  smooth: 1
- name: "{metric}-best-worst"
  best_worst: true
- name: "{metric}-training"
  rows: train
- name: "{metric}-scores"
  kind: scores
- name: "{metric}-transfer"
  kind: transfer
- name: "{metric}-tests"
  kind: tests

- name: delay
  metric: delay
- name: delay-scores
  kind: scores
  metric: delay
- name: delay-tests
  kind: tests
  metric: delay
- name: delay-transfer
  kind: transfer
  metric: delay
- name: length-transfer
  kind: transfer
  metric: length
- name: hyperparameters
  kind: hyperparameters
