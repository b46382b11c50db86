name: delay
_target_: tlcrl.traffic.rewards.Delay
blocking: 10 # the extra weight of a vehicle that stands in a junction, in the way of others
