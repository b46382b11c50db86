_target_: own_network.Tanh
width: 6
