"""What a sweep will cost, as `dry_run=true` shows it."""

import math
import sys
import time
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from tlcrl.config.settings import Settings
from tlcrl.launch import report
from tlcrl.launch.estimate import seconds_for, steps_of
from tlcrl.launch.plan import Job
from tlcrl.runs.assembly import make_environment

_STEPS_PER_ACTION = 20
_SAMPLING = 4.0  # seconds for which all the scenarios together are simulated
_USUAL_SECONDS = 3600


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
        steps = steps_of(job.settings.options, length)
        done = 0 if job.verdict == "restart" else job.folder.status_or_estimate().get("env_step", 0) / max(steps, 1)
        left = seconds_for(job.settings, job.footprint, length, episode_seconds) * max(0, 1 - done)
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


def _disk(job: Job, steps: int) -> int:
    options = job.settings.options
    kept = steps // options.policy_every + 2 if options.policy_every else 0
    return job.footprint.disk_bytes + kept * 4 * job.footprint.parameters
