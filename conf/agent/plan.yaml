name: plan
_target_: tlcrl.baselines.programs.Plan
