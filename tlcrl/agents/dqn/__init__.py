"""Deep Q-learning with bootstrapped heads, priors and reused values."""
