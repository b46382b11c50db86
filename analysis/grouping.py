"""Which runs may share an axis, and which may be averaged."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from tlcrl.analysis import metrics
from tlcrl.analysis.labels import Keys, describe, gather, name_apart, natural_order, slug
from tlcrl.analysis.levelling import UNITS, axis_for, cut, level, until
from tlcrl.analysis.records import Run, Trace, digest
from tlcrl.analysis.spec import Spec

TRAINING_DEMAND = "Evaluation used the training demand: only the random seeds differ."
# What a controller sees and how often it decides. These change what a reward counts, but not the traffic.
_VIEW = ("env.box", "env.cell", "env.sight", "env.decision_interval")


@dataclass(frozen=True)
class Scene:
    """Runs whose values of a metric can be compared."""

    title: str
    slug: str  # for file names
    key: str  # the same whatever other runs there are
    runs: list[Run]


@dataclass(frozen=True, eq=False)
class Pool:
    """Runs that differ in seed alone, all equally far."""

    runs: list[Run]
    label: str
    notes: list[str]
    lost: list[tuple[str, str]]  # a note and a label for each of the other settings of which no run is left

    @property
    def settings(self) -> Keys:
        return self.runs[0].settings

    @property
    def is_exact(self) -> bool:
        """Whether more seeds would only repeat the same numbers."""
        return self.runs[0].record["deterministic"]

    @property
    def learns(self) -> bool:
        return self.runs[0].learns

    def traces(self, kind: str, metric: str, axis: str) -> list[Trace]:
        """One for each run, or none. Against episodes, they keep only the points that all of them have."""
        traces = [run.trace(kind, metric, axis) for run in self.runs]
        if axis == "episode" and not all(np.array_equal(x, traces[0][0]) for x, _ in traces):
            shared = reduce(np.intersect1d, (x for x, _ in traces))
            traces = [(x[np.isin(x, shared)], y[np.isin(x, shared)]) for x, y in traces]
        return traces if all(len(x) for x, _ in traces) else []


def conditions(run: Run, measured: Sequence[str]) -> Keys:
    """The settings in which runs must agree for these metrics to be comparable."""
    rewarded = any(map(metrics.depends_on_reward, measured))

    def matters(key: str) -> bool:
        if key in _VIEW:
            return rewarded or (key == "env.decision_interval" and "length" in measured)
        return key.startswith("env.") or (rewarded and key.startswith("reward."))

    # Keys that are off are left out, so that a new one renames no figure.
    return {
        key: value for key, value in run.settings.items() if matters(key) and value is not None and value is not False
    }


def split_scenes(runs: Sequence[Run], measured: Sequence[str]) -> list[Scene]:
    scenes = []
    for namesakes in gather(runs, lambda run: run.record["scenario"]):
        name = namesakes[0].record["scenario"]
        groups = gather(namesakes, lambda run: digest(conditions(run, measured)))
        settings = [conditions(group[0], measured) for group in groups]
        for group, keys, variant in zip(groups, settings, name_apart(settings), strict=True):
            title, words = f"{name} ({variant})" if variant else name, filter(None, (name, variant))
            scenes.append(Scene(title, "-".join(map(slug, words)), digest([name, keys]), group))
    return sorted(scenes, key=lambda scene: scene.slug)


def split_pools(runs: Sequence[Run], spec: Spec) -> list[Pool]:
    """In the spec's order and under its labels. Keys that set panels apart stay out of the labels."""
    axis = axis_for(runs, spec.x)
    groups = gather((until(run, axis, spec.until) for run in runs), lambda run: (run.record["group"], run.code))
    groups.sort(key=lambda group: natural_order(group[0].settings))
    lines = _lines([group[0] for group in groups], spec)
    distinct = {digest(line): line for line in lines}
    names = dict(zip(distinct, name_apart(list(distinct.values()), spec.group_by), strict=True))

    def place(name: str) -> int:
        listed = [spec.order.index(text) for text in (name, spec.labels.get(name)) if text in spec.order]
        return min(listed, default=len(spec.order))

    named = sorted(zip((names[digest(line)] for line in lines), groups, strict=True), key=lambda pair: place(pair[0]))
    pools: list[Pool] = []
    lost: list[tuple[str, str]] = []
    for name, group in named:
        (kept, notes), label = level(group), spec.labels.get(name, name)
        if kept:
            pools.append(Pool(kept, label, notes, lost))
        else:
            lost += [(note, label) for note in notes]
    return pools


def traces_of(pools: Sequence[Pool], kind: str, metric: str, axis: str) -> dict[Pool, list[Trace]]:
    return {pool: found for pool in pools if (found := pool.traces(kind, metric, axis))}


def comparable_traces(
    pools: Sequence[Pool], kind: str, metric: str, axis: str
) -> tuple[dict[Pool, list[Trace]], list[str]]:
    """The traces for scores, and notes. They end where the smallest finished budget does, and none is untrained."""
    learners = [pool for pool in pools if pool.learns]
    unit = axis_for([run for pool in learners for run in pool.runs])
    reach = {pool: min(run.progress(unit) for run in pool.runs) for pool in learners}
    finished = [pool for pool in learners if all(run.finished for run in pool.runs)]
    is_level = len(finished) == len(learners) and len({run.budget for pool in learners for run in pool.runs}) < 2
    end = min((reach[pool] for pool in finished or learners if reach[pool]), default=0)

    traces, notes = {}, []
    for pool in pools:
        shorter = pool if is_level else replace(pool, runs=[cut(run, unit, end) for run in pool.runs])
        if not (found := shorter.traces(kind, metric, axis)):
            continue
        is_untrained = any(x[-1] == 0 for x, _ in found) and pool.runs[0].budget.count(0) == 0
        if pool.learns and (is_untrained or (not is_level and reach[pool] < end)):
            notes.append(f"{pool.label}: left out, as it has no result after training, or none at {UNITS[unit]} {end}.")
        else:
            traces[pool] = found
    if not is_level and len(compared := [pool for pool in traces if pool.learns]) > 1:
        if axis == unit == "episode":  # only a run whose budget ended there may have been evaluated there
            end = int(min(x[-1] for pool in compared for x, _ in traces[pool]))
            traces = {
                pool: [(x[x <= max(end, x[0])], y[x <= max(end, x[0])]) for x, y in found]
                for pool, found in traces.items()
            }
        notes.append(f"The learners have not come equally far, so all are compared at {UNITS[unit]} {end}.")
    return traces, notes


def panel_of(run: Run, spec: Spec) -> str:
    return describe(run.settings, spec.panels)


def kind_for(runs: Sequence[Run], metric: str, wanted: str) -> str:
    """Evaluations where there are any, else training episodes."""
    if wanted != "auto":
        return wanted
    return "eval" if any(len(run.trace("eval", metric, "episode")[0]) for run in runs) else "train"


def pool_notes(pools: Sequence[Pool]) -> list[str]:
    """What was left out or cut, with the pools that share a remark named together."""
    remarks = [(note, pool.label) for pool in pools for note in pool.notes] + (pools[0].lost if pools else [])
    notes = []
    for alike in gather(remarks, lambda remark: remark[0]):
        who = " / ".join(label for _, label in alike) if len(alike) <= 3 else f"{len(alike)} settings"
        notes.append(f"{who}: {alike[0][0]}.")
    if len(notes) > 4:
        notes = [f"{len({label for _, label in remarks})} settings have runs that failed, diverged or are unfinished."]
    return notes + code_notes(pools)


def code_notes(pools: Sequence[Pool]) -> list[str]:
    """Says so if the runs were not all trained by the same code."""
    runs = [run for pool in pools for run in pool.runs]
    versions: dict[str, set[str]] = {}
    for run in runs:
        for part, version in run.record["code"].items():
            versions.setdefault(part, set()).add(version)
    notes = []
    if changed := sorted(part for part, seen in versions.items() if len(seen) > 1):
        more = f" and {len(changed) - 3} more" if len(changed) > 3 else ""
        notes.append(f"The training code differs between runs: {', '.join(changed[:3])}{more}.")
    if accepted := sum(bool(run.record["accepted_changes"]) for run in runs):
        notes.append(f"A change of training code was accepted in {accepted} of the runs.")
    return notes


def demand_notes(pools: Sequence[Pool], kinds: Collection[str]) -> list[str]:
    """Says so if evaluations met the vehicles that training met."""
    seen = any(pool.learns and not pool.runs[0].record["held_out_demand"] for pool in pools)
    return [TRAINING_DEMAND] if seen and "eval" in kinds else []


def _lines(runs: Sequence[Run], spec: Spec) -> list[Keys]:
    """What each pool is named by. Pools in different panels that are otherwise alike are one line."""
    # A preset's own keys come with its name.
    paneled = tuple(f"{owner}{key.removesuffix('name')}" for key in spec.panels for owner in ("", "source."))

    def is_incidental(key: str) -> bool:
        return key in ("policy_every", "source.group", *paneled) or f"{key.rpartition('.')[0]}." in paneled

    full = [{**run.settings, "code": run.code} for run in runs]
    short = [{key: value for key, value in keys.items() if not is_incidental(key)} for keys in full]
    places = [(digest(keys), panel_of(run, spec)) for keys, run in zip(short, runs, strict=True)]
    crowd = Counter(places)
    return [full[index] if crowd[place] > 1 else short[index] for index, place in enumerate(places)]
