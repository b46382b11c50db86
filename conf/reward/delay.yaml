name: delay
_target_: tlcrl.traffic.rewards.Delay
