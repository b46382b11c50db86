defaults:
  - override /network: mlp

name: queue_phase
_target_: tlcrl.traffic.abstractions.QueuePhase
frames: 4
