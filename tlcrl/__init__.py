"""Deep reinforcement learning for traffic-light control on SUMO."""
