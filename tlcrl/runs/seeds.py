"""Separate random streams, so that a change in one use of chance leaves the others alone."""

import random
import sys
import zlib
from typing import Any

import numpy as np

from tlcrl.interface import FIRST_TRAFFIC_SEED

_STREAMS = ("weights", "acting", "masks", "sampling", "evaluation")
_SPAN = 2**29  # SUMO's seed is a 32-bit integer


def stream(seed: int, name: str, *more: int) -> np.random.Generator:
    number = _STREAMS.index(name) if name in _STREAMS else zlib.crc32(name.encode())
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(number, *more)))


def episode_seed(traffic_seed: int, index: int, *, evaluation: bool) -> int:
    """Even for training and odd for evaluation, so that the two never meet."""
    start = int(np.random.SeedSequence(traffic_seed).generate_state(1)[0])
    return FIRST_TRAFFIC_SEED + 2 * ((start + index) % _SPAN) + evaluation


def seed_libraries(rng: np.random.Generator) -> None:
    """Seed the generators that Python, NumPy and torch keep for the whole process, which any agent may draw from."""
    seed = int(rng.integers(2**62))
    random.seed(seed)
    np.random.seed(seed % 2**32)
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed)


def library_streams() -> dict[str, Any]:
    states = {"python": random.getstate(), "numpy": np.random.get_state(legacy=False)}
    if torch := sys.modules.get("torch"):
        states["torch"] = torch.get_rng_state()
        if torch.cuda.is_initialized():
            states["cuda"] = torch.cuda.get_rng_state()
    return states


def restore_library_streams(states: dict[str, Any]) -> None:
    setters: dict[str, Any] = {"python": random.setstate, "numpy": np.random.set_state}
    if torch := sys.modules.get("torch"):
        setters["torch"] = torch.set_rng_state
        if torch.cuda.is_initialized():
            setters["cuda"] = torch.cuda.set_rng_state
    for name in setters.keys() & states.keys():
        setters[name](states[name])
