name: total_wait
_target_: tlcrl.traffic.resco.TotalWait
seconds: 224 # of waiting, for a reward of -1
limit: 4
