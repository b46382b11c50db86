name: separate_mlp
_target_: tlcrl.agents.networks.separate.SeparateMlp
hidden: [20, 20]
gain: 1 # weights start with this variance over the layer's inputs
