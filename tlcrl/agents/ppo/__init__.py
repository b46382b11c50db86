"""Proximal policy optimisation, on the same networks as DQN."""
