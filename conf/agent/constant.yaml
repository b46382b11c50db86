name: constant
_target_: tlcrl.agents.rules.simple.Constant
period: 20 # seconds between switches
