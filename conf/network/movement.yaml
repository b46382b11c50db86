name: movement
_target_: tlcrl.agents.networks.architectures.MovementNetwork
encoder: [32, 32]
hidden: [32]
layer_norm: true
