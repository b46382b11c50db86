"""Separate random streams, so that a change in one use of chance leaves the others alone."""

import numpy as np

FIRST_TRAFFIC_SEED = 100  # those below are kept for final testing
_STREAMS = ("weights", "acting", "masks", "sampling", "evaluation")
_SPAN = 2**29  # SUMO's seed is a 32-bit integer


def stream(seed: int, name: str, *more: int) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(_STREAMS.index(name), *more)))


def episode_seed(traffic_seed: int, index: int, *, evaluation: bool) -> int:
    """Even for training and odd for evaluation, so that the two never meet."""
    start = int(np.random.SeedSequence(traffic_seed).generate_state(1)[0])
    return FIRST_TRAFFIC_SEED + 2 * ((start + index) % _SPAN) + evaluation
