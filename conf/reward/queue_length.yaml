name: queue_length
_target_: tlcrl.traffic.lane_counts.QueueLength
weight: 0.25
