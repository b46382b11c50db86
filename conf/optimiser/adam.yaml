name: adam
_target_: tlcrl.agents.optimisers.Adam
betas: [0.9, 0.999]
eps: 1e-8
weight_decay: 0 # decoupled from the gradient, as in AdamW
