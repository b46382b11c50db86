name: rmsprop
_target_: torch.optim.RMSprop
alpha: 0.99
eps: 1e-8
momentum: 0
centered: false
