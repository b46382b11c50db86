name: packed
_target_: tlcrl.agents.networks.packed.PackedNetwork
encoder: [64, 64]
hidden: [64]
layer_norm: true
