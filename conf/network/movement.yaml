name: movement
_target_: tlcrl.learning.networks.MovementNetwork
encoder: [32, 32]
hidden: [32]
layer_norm: true
