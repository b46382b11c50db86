name: pressure
_target_: tlcrl.traffic.rewards.Pressure
