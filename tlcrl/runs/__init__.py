"""One run: the episode loop, evaluation, checkpoints, the run folder and its W&B mirror."""
