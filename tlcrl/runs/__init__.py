"""One run: the episode loop, jobs, evaluation and trained policies."""
