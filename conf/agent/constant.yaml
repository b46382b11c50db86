name: constant
_target_: tlcrl.baselines.simple.Constant
period: 20 # seconds between switches
