name: huber
_target_: tlcrl.learning.losses.Huber
delta: 1.0
