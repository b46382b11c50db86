name: mlp
_target_: tlcrl.agents.networks.architectures.MlpNetwork
hidden: [512]
dueling: false
layer_norm: false
