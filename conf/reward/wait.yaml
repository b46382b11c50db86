name: wait
_target_: tlcrl.traffic.rewards.Wait
