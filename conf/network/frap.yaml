name: frap
_target_: tlcrl.agents.networks.frap.Frap
turn_width: 16
pair_width: 20
