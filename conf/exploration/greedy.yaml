name: greedy
_target_: tlcrl.learning.exploration.Greedy
