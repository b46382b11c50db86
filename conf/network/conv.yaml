name: conv
_target_: tlcrl.agents.networks.architectures.ConvNetwork
hidden: [512]
dueling: false
layer_norm: false
