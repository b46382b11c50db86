defaults:
  - override /network: mlp

name: queue
_target_: tlcrl.traffic.abstractions.Queue
frames: 4
