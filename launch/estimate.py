"""How long a run will take, roughly."""

import math

from tlcrl.config.settings import Options, Settings
from tlcrl.runs.preflight import Footprint

# The learner on one core of a recent server.
_SECONDS_TO_ACT = 2e-4
_SECONDS_AROUND_AN_UPDATE = 5e-4
_FLOPS = 60e9
_WEIGHTS_READ_PER_SECOND = 4e9  # one state's forward pass waits for memory, not for arithmetic


def effort(settings: Settings, footprint: Footprint) -> float:
    """Seconds if episodes are like the grid's. Good only for comparing runs, but it needs no simulation."""
    return 1 + seconds_for(settings, footprint, length=400, episode_seconds=0.1)


def steps_of(options: Options, length: int) -> int:
    limits = [options.steps, None if options.episodes is None else options.episodes * length]
    return min(limit for limit in limits if limit is not None)


def seconds_for(settings: Settings, footprint: Footprint, length: int, episode_seconds: float) -> float:
    options, agent = settings.options, settings.agent
    steps = steps_of(options, length)
    evaluations = 1 + math.ceil(steps / length / options.eval.every) if options.eval.every else 0
    played = steps + evaluations * options.eval.episodes * length
    seconds = played * episode_seconds / length
    if settings.learns:
        updates = max(0, steps - getattr(agent, "learning_starts", 0)) * footprint.updates_per_step
        acting = _SECONDS_TO_ACT + footprint.parameters / _WEIGHTS_READ_PER_SECOND
        seconds += played * acting + updates * (_SECONDS_AROUND_AN_UPDATE + footprint.update_flops / _FLOPS)
    return seconds
