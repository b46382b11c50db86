name: separate_conv
_target_: tlcrl.agents.networks.separate.SeparateConv
filters: 64
hidden: [64, 64]
gain: 0.333 # weights start with this variance over the layer's inputs; a third is torch's own
