name: perfect
_target_: tlcrl.traffic.sensing.perfect.Perfect
failure: 0 # the share of approaches whose sensors report nothing, drawn anew for each episode
