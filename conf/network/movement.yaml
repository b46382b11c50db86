name: movement
_target_: tlcrl.learning.networks.MovementNetwork
encoder: [32, 32]
hidden: [64]
dueling: true
layer_norm: true
