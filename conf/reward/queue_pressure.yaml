name: queue_pressure
_target_: tlcrl.traffic.lane_counts.QueuePressure
weight: 0.25
