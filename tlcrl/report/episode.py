"""Plays episodes for the report, and boils SUMO's files down to rows."""

import contextlib
import logging
import logging.handlers
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

from tlcrl.config.settings import Settings
from tlcrl.interface import Controller, Step
from tlcrl.report import signal_log, travellers
from tlcrl.report.conditions import Condition
from tlcrl.report.site import Approach
from tlcrl.report.tally import Tally, sight
from tlcrl.runs.evaluation import locks_of
from tlcrl.runs.loop import play_through
from tlcrl.runs.trial import Trial
from tlcrl.store.rows import Row
from tlcrl.traffic.environment import TrafficEnvironment

_MOST_WARNINGS = 1000
_settings: dict[str, Settings] = {}  # by controller, in a worker


@dataclass(frozen=True)
class Task:
    controller: str
    trial: Trial
    condition: Condition
    seeds: tuple[int, ...]
    approaches: Sequence[Approach]
    occupancy: Mapping[str, float]
    keep: Path | None = None  # a folder for SUMO's files


@dataclass
class Episode:
    """The lists are empty where the condition does not call for them."""

    controller: str
    condition: Condition
    seed: int
    start: float  # simulation seconds at the first decision
    measures: dict[str, float]
    locks: list[Row]
    warnings: list[str]
    classes: list[Row] = field(default_factory=list)
    approaches: list[Row] = field(default_factory=list)
    signals: list[Row] = field(default_factory=list)
    movements: list[Row] = field(default_factory=list)
    shown: dict[str, signal_log.History] = field(default_factory=dict)


def remember(settings: Mapping[str, Settings]) -> None:
    """In each worker, which inherits them. To compose them again would take a tenth of a small network's episode."""
    _settings.update(settings)


def play(task: Task) -> list[Episode]:
    with _warnings() as said:
        stand = task.trial.set_up(task.condition.applied_to(_settings[task.controller]))
        with contextlib.closing(cast(TrafficEnvironment, stand.env)) as env:
            return [_episode(task, env, stand.controller(seed), seed, said) for seed in task.seeds]


def _episode(task: Task, env: TrafficEnvironment, controller: Controller, seed: int, said: list[Any]) -> Episode:
    kind = task.condition.kind
    watched = _Watched(env, controller, task)
    with tempfile.TemporaryDirectory(prefix="tlcrl-") as scratch:
        output = task.keep or (Path(scratch) if kind in ("base", "no_priority") else None)
        measures = play_through(cast(Any, watched), watched, seed, output)
        warnings = [record.getMessage() for record in said]
        episode = Episode(task.controller, task.condition, seed, watched.start, measures, locks_of(env, seed), warnings)
        measures |= {"seconds": watched.end - watched.start, "closed": float(watched.has_closed)}
        if output and kind in ("base", "no_priority"):
            trips = travellers.read_trips(output / f"tripinfo-{seed}.xml", watched.classes, watched.pending, env.tick)
            measures |= travellers.overall(trips, task.occupancy)
            episode.classes = travellers.by_class(trips)
        if output and watched.tally:
            vehicles = trips[trips["class"] != travellers.WALKERS]
            episode.approaches = watched.tally.by_approach(dict(zip(vehicles["id"], vehicles["kept_out"], strict=True)))
            episode.shown = signal_log.read_log(output / f"signals-{seed}.xml", watched.start, env.tick)
            _add_signals(episode, env, watched.tally)
    return episode


def _add_signals(episode: Episode, env: TrafficEnvironment, tally: Tally) -> None:
    vehicles = tally.by_signal()
    for signal, timing in zip(env.roads.signals, env.timings, strict=True):
        history = episode.shown[signal.id]
        standing = {link: tally.standing.get((signal.id, link), {}) for link in range(len(timing.plan.links))}
        episode.signals.append(
            {
                "signal": signal.id,
                "vehicles": vehicles.get(signal.id, 0),
                "seconds_lost": sum(row["seconds_lost"] for row in episode.approaches if row["signal"] == signal.id),
                "switches_per_hour": signal_log.switches_per_hour(signal, history),
                **signal_log.safety(timing, history, standing),
            }
        )
        episode.movements += [
            {"signal": signal.id, "link": movement.links[0], "movement": movement.name, "green_share": share}
            for movement, share in zip(signal.movements, signal_log.green_shares(signal, history), strict=True)
        ]


class _Watched:
    """Stands in for the environment and its controller, to look into SUMO between the steps of one episode."""

    def __init__(self, env: TrafficEnvironment, controller: Controller, task: Task) -> None:
        self._env, self._controller, self._closure = env, controller, task.condition.closure
        self.step = env.step
        self.tally = Tally(env.roads, task.approaches) if task.condition.kind == "base" else None
        self.has_closed = False

    def reset(self, seed: int, **options: Any) -> Step:
        step = self._env.reset(seed, **options)
        self.start = self._env.api.simulation.getTime()
        return step

    def act(self, step: Step) -> Any:
        if self.tally:
            self.tally.note(self._env.call(sight))
        closure, now = self._closure, self.start + step.snapshot.time
        if closure and not self.has_closed and closure.start <= now < closure.end:
            self.has_closed = self._env.call(closure.attempt)
        return self._controller.act(step)

    def finish(self) -> dict[str, float]:
        env = self._env
        if self.tally:
            self.tally.note(env.call(sight))
        self.classes = env.call(travellers.read_classes)
        self.end, self.pending = env.api.simulation.getTime(), set(env.api.simulation.getPendingVehicles())
        return env.finish()


@contextlib.contextmanager
def _warnings() -> Iterator[list[logging.LogRecord]]:
    """They belong on the page. Dozens of episodes would repeat them across the progress bar."""
    logger, handler = logging.getLogger("tlcrl"), logging.handlers.BufferingHandler(_MOST_WARNINGS)
    logger.addHandler(handler)
    logger.propagate, before = False, logger.propagate
    try:
        yield handler.buffer
    finally:
        logger.propagate = before
        logger.removeHandler(handler)
