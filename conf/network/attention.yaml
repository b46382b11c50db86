name: attention
_target_: tlcrl.agents.networks.attention.NeighbourAttention
encoder: [32, 32]
neighbours: 4 # the nearest signals in a straight line
attention_heads: 1
width: 32
spread: 0.05 # the standard deviation of the first weights
