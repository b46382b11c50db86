name: conv
_target_: tlcrl.learning.networks.ConvNetwork
hidden: [512]
dueling: false
layer_norm: false
