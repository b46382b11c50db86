name: mlp
_target_: tlcrl.learning.networks.MlpNetwork
hidden: [512]
dueling: false
layer_norm: false
