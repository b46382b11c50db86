"""Expands a study, and the command line on top of it, into the overrides of each job."""

import itertools
import math
import random
from dataclasses import dataclass
from typing import Any

from tlcrl.config.overrides import MOST_JOBS, Axis, Interval, bare, read_overrides
from tlcrl.config.schema import Count, Whole, checked
from tlcrl.errors import UserError

Axes = dict[str, Axis]


@checked
class Study:
    """The keys of conf/hydra/sweeper/planner.yaml."""

    params: dict[str, Any]
    grids: dict[str, dict[str, Any]]
    dry_run: bool
    show: bool
    samples: Count | None
    search_seed: Whole


@dataclass(frozen=True, eq=False)
class Point:
    values: dict[str, Any]
    source: Point | None = None
    source_policy: int | None = None  # counted in the source's `policy_every`; None is its final policy


def expand(study: Study, typed: Axes) -> list[Point]:
    """All jobs, each source before its targets."""
    grids = {name: _read(keys) for name, keys in (study.grids or {"": {}}).items()}
    shared = _read(study.params)
    of_shared, of_grids = set(map(bare, shared)), {bare(key) for grid in grids.values() for key in grid}
    typed = dict(typed)
    grids = _narrow_to_agents(grids, typed)
    # A typed key replaces the study's axis of that name, in the grids that have it. Any other key applies to all.
    shared = _replace(
        shared, {key: axis for key, axis in typed.items() if bare(key) in of_shared or bare(key) not in of_grids}
    )
    for name, grid in grids.items():
        grids[name] = _replace(grid, {key: axis for key, axis in typed.items() if bare(key) in map(bare, grid)})

    has_ranges = any(isinstance(axis, Interval) for axes in (shared, *grids.values()) for axis in axes.values())
    if has_ranges != (study.samples is not None):
        raise UserError("samples: a random search needs both samples=N and a range such as 'agent.lr=log(1e-5,1e-3)'")

    points: dict[str, list[Point]] = {}
    for name, grid in sorted(grids.items(), key=lambda item: "reuse" in item[1]):
        combined = combinations(_replace(shared, grid), study.samples, study.search_seed)
        if "reuse" not in grid:
            points[name] = [Point(values) for values in combined]
            continue
        origin = combined[0]["reuse"]
        if origin not in grids or "reuse" in grids[origin]:
            raise UserError(f"grid {name}: reuse={origin} should name a grid of this sweep that reuses nothing itself")
        matching = {"seed", *shared.keys() - grid.keys() - grids[origin].keys()}
        points[name] = [target for values in combined for target in _targets(values, points[origin], matching)]
    return [point for grid_points in points.values() for point in grid_points]


def with_typed(params: dict[str, Any], typed: Axes) -> Axes:
    return _replace(_read(params), typed)


def _read(keys: dict[str, Any]) -> Axes:
    return {
        key: read_overrides([f"{key}={value}"])[key] if isinstance(value, str) else [value]
        for key, value in keys.items()
    }


def _replace(axes: Axes, changes: Axes) -> Axes:
    changed = set(map(bare, changes))
    return {key: axis for key, axis in axes.items() if bare(key) not in changed} | changes


def _narrow_to_agents(grids: dict[str, Axes], typed: Axes) -> dict[str, Axes]:
    """Naming some of a study's own agents picks their grids; as a replacement it would give dqn the heads of bdqn."""
    wanted = typed.get("agent")
    agents = {name: axis for name, grid in grids.items() if isinstance(axis := grid.get("agent"), list)}
    if not isinstance(wanted, list) or not all(any(agent in axis for axis in agents.values()) for agent in wanted):
        return grids
    del typed["agent"]
    kept = {name: [agent for agent in axis if agent in wanted] for name, axis in agents.items()}
    return {name: grids[name] | {"agent": axis} for name, axis in kept.items() if axis}


def combinations(axes: Axes, samples: int | None = None, search_seed: int = 0) -> list[dict[str, Any]]:
    """Every combination of the listed values, at each random draw from the ranges."""
    listed = {key: axis for key, axis in axes.items() if isinstance(axis, list)}
    ranges = {key: axis for key, axis in axes.items() if isinstance(axis, Interval)}
    samples = samples if ranges and samples else 1
    if (count := samples * math.prod(map(len, listed.values()))) > MOST_JOBS:
        raise UserError(f"This sweep has {count:,} jobs, and the limit is {MOST_JOBS:,}.")
    # With a stream for each key, more samples or another range leave the draws so far as they were.
    streams = {key: random.Random(f"{search_seed} {bare(key)}") for key in ranges}
    draws = [{key: ranges[key].draw(streams[key]) for key in ranges} for _ in range(samples)]
    return [
        dict(zip(listed, values, strict=True)) | draw
        for draw in draws
        for values in itertools.product(*listed.values())
    ]


def _targets(values: dict[str, Any], sources: list[Point], matching: set[str]) -> list[Point]:
    """One job for each source that agrees with `values` on the `matching` keys, so that seed i feeds seed i."""
    policy = values.get("source_policy", "final")
    if policy != "final" and (type(policy) is not int or policy < 0):
        raise UserError(
            f"source_policy={policy}: should be final, or n for the policy after n times policy_every steps"
        )
    own = {key: value for key, value in values.items() if key not in ("reuse", "source_policy")}
    paired = [source for source in sources if all(source.values.get(key) == own.get(key) for key in matching)]
    if not paired:
        raise UserError(f"seed={own.get('seed')}: grid {values['reuse']} has no source with this seed")
    return [Point(own, source, None if policy == "final" else policy) for source in paired]
