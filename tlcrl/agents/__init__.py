"""Learners and rules. Nothing here imports SUMO."""
