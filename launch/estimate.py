"""What a sweep will cost, roughly, for `dry_run=true`."""

import math
import time
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from tlcrl.launch import report
from tlcrl.launch.plan import Job
from tlcrl.runs.assembly import make_environment
from tlcrl.settings import Settings

# The learner on one core of a recent server.
_SECONDS_TO_ACT = 2e-4
_SECONDS_AROUND_AN_UPDATE = 5e-4
_FLOPS = 60e9
_STEPS_PER_ACTION = 20


def estimate(jobs: Sequence[Job]) -> str:
    samples: dict[str, tuple[int, float]] = {}
    kinds: dict[str, list[tuple[float, int, int]]] = defaultdict(list)
    for job in jobs:
        key = repr([job.settings.config.get(group) for group in ("env", "abstraction")])
        if key not in samples:
            samples[key] = _sample_episode(job.settings)
        kind = job.folder.path.name.rpartition("-seed")[0] + " (after a source)" * (job.verdict == "wait")
        kinds[kind].append((_seconds(job, *samples[key]), job.footprint.disk_bytes, job.footprint.memory_bytes))

    rows = [("runs", "jobs", "core-hours", "longest", "disk", "memory each")]
    for kind, costs in (*sorted(kinds.items()), ("total", [cost for part in kinds.values() for cost in part])):
        seconds, disk, memory = zip(*costs or [(0, 0, 0)], strict=True)
        hours, longest = f"{sum(seconds) / 3600:,.2f}", report.duration(max(seconds))
        rows.append((kind, str(len(costs)), hours, longest, report.size(sum(disk)), report.size(max(memory))))
    return (
        f"\n{report.align(rows)}\n\nNothing was trained. The estimate rests on one episode under a fixed cycle, "
        "timed here, and on the networks' sizes."
    )


def _sample_episode(settings: Settings) -> tuple[int, float]:
    """An episode's length, and the seconds that the environment takes for it."""
    env = make_environment(settings)
    try:
        choices = np.array([len(actions) for actions in env.actions])
        step, length, began = env.reset(0), 0, time.process_time()
        while not step.last:
            step = env.step(length // _STEPS_PER_ACTION % choices)
            length += 1
        return length, time.process_time() - began
    finally:
        env.close()


def _seconds(job: Job, length: int, episode_seconds: float) -> float:
    options, agent = job.settings.options, job.settings.agent
    limits = [options.steps, None if options.episodes is None else options.episodes * length]
    steps = min(limit for limit in limits if limit is not None)
    evaluations = 1 + math.ceil(steps / length / options.eval.every) if options.eval.every else 0
    played = steps + evaluations * options.eval.episodes * length
    seconds = played * episode_seconds / length
    if job.settings.learns:
        updates = max(0, steps - agent.learning_starts) / agent.train_every
        seconds += played * _SECONDS_TO_ACT + updates * (
            _SECONDS_AROUND_AN_UPDATE + job.footprint.update_flops / _FLOPS
        )
    done = job.folder.status().get("env_step", 0) if job.verdict != "restart" else 0
    return seconds * max(0, 1 - done / max(steps, 1))
