"""Q-learning in torch: networks, replay, exploration and the learner. Imports no SUMO."""
