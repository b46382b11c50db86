name: plan
_target_: tlcrl.agents.rules.programs.Plan
