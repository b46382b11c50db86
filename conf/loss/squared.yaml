name: squared
_target_: tlcrl.learning.losses.Squared
