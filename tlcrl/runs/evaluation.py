"""Plays a trial on test traffic, and adds a run's results to its tests."""

import contextlib
import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tlcrl.config.identity import identity_of, input_digests
from tlcrl.config.settings import Settings
from tlcrl.errors import UserError
from tlcrl.interface import Controller, Environment
from tlcrl.runs.identity import edited_inputs, stored_settings
from tlcrl.runs.loop import mean_of, play_through
from tlcrl.runs.trial import Trial
from tlcrl.store.folder import RunFolder
from tlcrl.store.progress import finishes
from tlcrl.store.rows import Row
from tlcrl.traffic.scenarios.sumo import MOSTLY, repeated_share

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Played:
    episodes: dict[int, dict[str, float]]  # the measures, by traffic seed
    locks: list[Row]  # each gridlock's seed, time, junction, position and vehicles
    step: int | None  # how long the policy was trained

    @classmethod
    def joined(cls, batches: Iterable[Played]) -> Played:
        parts = list(batches)
        episodes = {seed: measures for part in parts for seed, measures in part.episodes.items()}
        return cls(episodes, [lock for part in parts for lock in part.locks], parts[0].step)


def load(
    run: Path | str, policy: int | None = None, overrides: Sequence[str] = ()
) -> tuple[Environment, Callable[[int], Controller]]:
    """A run's environment, and a function from a traffic seed to its controller for that episode."""
    stand = Trial(tuple(overrides), Path(run), policy).set_up()
    return stand.env, stand.controller


def evaluate(
    run: Path | str,
    seeds: Sequence[int],
    policy: int | None = None,
    overrides: Sequence[str] = (),
    sumo_output: Path | None = None,
) -> Row:
    """The mean measures over one episode per seed. They are added to the run's tests.jsonl."""
    trial = Trial(tuple(overrides), Path(run), policy)
    return record_test(trial, play(trial, seeds, sumo_output))


def play(trial: Trial, seeds: Sequence[int], output: Path | None = None) -> Played:
    stand, episodes, locks = trial.set_up(), {}, []
    with contextlib.closing(stand.env):
        for seed in seeds:
            episodes[seed] = play_through(stand.env, stand.controller(seed), seed, output)
            locks += locks_of(stand.env, seed)
    return Played(episodes, locks, stand.step)


def locks_of(env: Environment, seed: int) -> list[Row]:
    """Of the episode that has just finished."""
    return [{"seed": seed, **asdict(lock)} for lock in getattr(env, "locks", ())]


def record_test(trial: Trial, played: Played) -> Row:
    assert trial.run, "only a run keeps its tests"
    folder = RunFolder(trial.run)
    record, status, settings = folder.record(), folder.status(), trial.settings()
    for file in edited_inputs(settings):
        _log.warning("%s has changed since training, so the run's copy was played. Name it to play it as it is.", file)
    seeds, episodes = played.episodes.keys(), list(played.episodes.values())
    step = status.get("env_step") if played.step is None else played.step
    row = {
        "kind": "test",
        "episode": next((point["episode"] for point in finishes(status) if point["env_step"] == step), None),
        "env_step": step,
        **mean_of(episodes),
        "traffic_seeds": list(seeds),
        "episodes": episodes,
        "scenario": identity_of(settings, None).scenario,
        "overrides": [*trial.overrides] or [f"{key} (changed since training)" for key in _changed(settings, record)],
        "policy": trial.policy,
        **({"gridlocks": played.locks} if played.locks else {}),
        **demand_of(folder, settings, record),
    }
    folder.add_test(row)
    return row


def _changed(settings: Settings, record: dict[str, Any]) -> list[str]:
    return [key for key, digest in input_digests(settings.env).items() if digest != record["settings"].get(key)]


def demand_of(folder: RunFolder, played: Settings, record: dict[str, Any]) -> Row:
    """How the trips that were played compare with training's: `same`, `overlapping`, `other` or `unknown`."""
    if not hasattr(played.env, "fixed_trips") or not len(trips := played.env.fixed_trips(True)):
        relation = "other"  # they are drawn anew for each seed
    elif (trained := _training_trips(folder, played, record)) is None:
        relation = "unknown"
    elif np.array_equal(trips, trained):
        relation = "same"
    else:
        relation = "overlapping" if repeated_share(trips, trained) > MOSTLY else "other"
    return {"held_out_demand": relation == "other", "demand": relation}


def _training_trips(folder: RunFolder, played: Settings, record: dict[str, Any]) -> np.ndarray | None:
    """None if the run has no copies of its files, and they are no longer to be found as they were."""
    with contextlib.suppress(UserError):
        if not _changed(stored := stored_settings(folder), record):
            return stored.env.fixed_trips(False) if hasattr(stored.env, "fixed_trips") else np.zeros(0)
    return None if _changed(played, record) else played.env.fixed_trips(False)
