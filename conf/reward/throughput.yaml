name: throughput
_target_: tlcrl.traffic.rewards.Throughput
