"""What a sweep will cost, roughly."""

import math
import sys
import time
from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from tlcrl.config.settings import Options, Settings
from tlcrl.launch import report
from tlcrl.runs.assembly import make_environment
from tlcrl.runs.preflight import Footprint

if TYPE_CHECKING:
    from tlcrl.launch.plan import Job

# The learner on one core of a recent server.
_SECONDS_TO_ACT = 2e-4
_SECONDS_AROUND_AN_UPDATE = 5e-4
_FLOPS = 60e9
_WEIGHTS_READ_PER_SECOND = 4e9  # one state's forward pass waits for memory, not for arithmetic
_STEPS_PER_ACTION = 20
_SAMPLING = 4.0  # seconds for which all the scenarios together are simulated
_USUAL_SECONDS = 3600


def effort(settings: Settings, footprint: Footprint) -> float:
    """Seconds if episodes are like the grid's. Good only for comparing runs, but it needs no simulation."""
    return 1 + _seconds(settings, footprint, length=400, episode_seconds=0.1)


def estimate(jobs: Sequence[Job]) -> str:
    """The table of `dry_run=true`."""

    def scenario(job: Job) -> str:
        return repr([job.settings.config.get(group) for group in ("env", "abstraction")])

    distinct = {scenario(job): job.settings for job in jobs}
    samples = {key: _sample_episode(settings, _SAMPLING / len(distinct)) for key, settings in distinct.items()}
    kinds: dict[str, list[tuple[float, int, int]]] = defaultdict(list)
    for job in jobs:
        kind = report.kind(job.folder) + " (after a source)" * (job.verdict == "wait")
        length, episode_seconds = samples[scenario(job)]
        steps = _steps(job.settings.options, length)
        done = 0 if job.verdict == "restart" else job.folder.status_or_estimate().get("env_step", 0) / max(steps, 1)
        left = _seconds(job.settings, job.footprint, length, episode_seconds) * max(0, 1 - done)
        kinds[kind].append((left, _disk(job, steps), job.footprint.memory_bytes))

    rows = [("runs", "jobs", "core-hours", "longest", "disk", "memory each")]
    for kind, costs in (*sorted(kinds.items()), ("total", [cost for part in kinds.values() for cost in part])):
        seconds, disk, memory = zip(*costs or [(0, 0, 0)], strict=True)
        hours, longest = f"{sum(seconds) / 3600:,.2f}", report.duration(max(seconds))
        rows.append((kind, str(len(costs)), hours, longest, report.size(sum(disk)), report.size(max(memory))))
    return (
        f"\n{report.align(rows)}\n\nNothing was trained. Times rest on the networks' sizes and on a sample of "
        "traffic under a fixed cycle,\nand can be off by a factor of two. Disk and memory allow for a full replay "
        "of jammed roads."
    )


def _sample_episode(settings: Settings, patience: float) -> tuple[int, float]:
    """An episode's length, and the seconds that the environment takes for it.

    After `patience` seconds the episode is cut off, and the rest of it is taken to go at the same pace.
    """
    deadline, env = time.monotonic() + patience, make_environment(settings)
    try:
        choices = np.array([len(actions) for actions in env.actions])
        step, length, began = env.reset(0), 0, time.monotonic()
        while not step.last and (not length or time.monotonic() < deadline):
            step = env.step(length // _STEPS_PER_ACTION % choices)
            length += 1
        whole = length if step.last else max(length, _expected_length(settings.env))
        return whole, (time.monotonic() - began) * whole / length
    finally:
        env.close()


def _expected_length(scenario: Any) -> int:
    if not getattr(scenario, "is_traffic", False):
        return 0
    layout = scenario.layout()
    departures = [file.last for file in getattr(scenario, "demand", lambda _: ())(False) if file.last < math.inf]
    end = layout.end or max(departures, default=layout.begin + _USUAL_SECONDS)
    return min(scenario.max_steps or sys.maxsize, int((end - layout.begin) / scenario.decision_interval))


def _steps(options: Options, length: int) -> int:
    limits = [options.steps, None if options.episodes is None else options.episodes * length]
    return min(limit for limit in limits if limit is not None)


def _disk(job: Job, steps: int) -> int:
    options = job.settings.options
    kept = steps // options.policy_every + 2 if options.policy_every else 0
    return job.footprint.disk_bytes + kept * 4 * job.footprint.parameters


def _seconds(settings: Settings, footprint: Footprint, length: int, episode_seconds: float) -> float:
    options, agent = settings.options, settings.agent
    steps = _steps(options, length)
    evaluations = 1 + math.ceil(steps / length / options.eval.every) if options.eval.every else 0
    played = steps + evaluations * options.eval.episodes * length
    seconds = played * episode_seconds / length
    if settings.learns:
        updates = max(0, steps - getattr(agent, "learning_starts", 0)) * footprint.updates_per_step
        acting = _SECONDS_TO_ACT + footprint.parameters / _WEIGHTS_READ_PER_SECOND
        seconds += played * acting + updates * (_SECONDS_AROUND_AN_UPDATE + footprint.update_flops / _FLOPS)
    return seconds
