name: queue_difference
_target_: tlcrl.traffic.resco.QueueDifference
