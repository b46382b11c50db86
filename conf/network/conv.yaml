name: conv
_target_: tlcrl.agents.networks.architectures.ConvNetwork
hidden: [64] # Mnih's 512, which the papers' studies use, makes ten heads five times as slow
dueling: true # most of a value is the traffic that no action changes
layer_norm: false
