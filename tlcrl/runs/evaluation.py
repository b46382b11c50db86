"""Plays a stored run's policy, or its rule, on test traffic."""

import contextlib
import functools
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tlcrl.config.identity import identity_of, input_digests
from tlcrl.config.settings import Settings, resolve
from tlcrl.errors import DamagedError, UserError
from tlcrl.interface import Controller, Environment
from tlcrl.runs.assembly import baseline_controller, make_environment
from tlcrl.runs.identity import edited_inputs, stored_config, stored_settings, with_kept_inputs
from tlcrl.runs.loop import mean_of, play_through
from tlcrl.runs.seeds import stream
from tlcrl.store.folder import RunFolder
from tlcrl.store.progress import finishes
from tlcrl.store.rows import Row
from tlcrl.traffic.scenarios.sumo import MOSTLY, repeated_share

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Played:
    episodes: dict[int, dict[str, float]]  # the measures, by traffic seed
    step: int | None  # how long the policy was trained


@dataclass(frozen=True)
class _Player:
    env: Environment
    controller: Callable[[int], Controller]  # for the episode with a traffic seed
    step: int | None


def load(
    run: Path | str, policy: int | None = None, overrides: Sequence[str] = ()
) -> tuple[Environment, Callable[[int], Controller]]:
    """A run's environment, and a function from a traffic seed to its controller for that episode."""
    folder = RunFolder(Path(run))
    player = _load(folder, _settings(folder, overrides), policy)
    return player.env, player.controller


def evaluate(
    run: Path | str,
    seeds: Sequence[int],
    policy: int | None = None,
    overrides: Sequence[str] = (),
    sumo_output: Path | None = None,
) -> Row:
    """The mean measures over one episode per seed. They are added to the run's tests.jsonl."""
    return record_test(run, play(run, seeds, policy, overrides, sumo_output), policy, overrides)


def play(
    run: Path | str, seeds: Sequence[int], policy: int | None, overrides: Sequence[str], output: Path | None
) -> Played:
    folder = RunFolder(Path(run))
    player = _load(folder, _settings(folder, overrides), policy)
    with contextlib.closing(player.env):
        return Played(
            {seed: play_through(player.env, player.controller(seed), seed, output) for seed in seeds}, player.step
        )


def record_test(run: Path | str, played: Played, policy: int | None, overrides: Sequence[str]) -> Row:
    folder = RunFolder(Path(run))
    record, status, settings = folder.record(), folder.status(), _settings(folder, overrides)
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
        "overrides": list(overrides) or [f"{key} (changed since training)" for key in _changed(settings, record)],
        "policy": policy,
        **_demand(folder, settings, record),
    }
    folder.add_test(row)
    return row


def _changed(settings: Settings, record: dict[str, Any]) -> list[str]:
    return [key for key, digest in input_digests(settings.env).items() if digest != record["settings"].get(key)]


def _demand(folder: RunFolder, played: Settings, record: dict[str, Any]) -> Row:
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


def _settings(folder: RunFolder, overrides: Sequence[str]) -> Settings:
    folder.record()
    out = folder.path.resolve().parent
    config, named = stored_config(folder, out), set()
    if overrides:
        from tlcrl.composition import override_env  # Hydra takes a while to import

        config["env"] = override_env(config["env"], overrides)
        named = {override.partition("=")[0].lstrip("+~").removeprefix("env.") for override in overrides}
    settings = resolve(config)
    if named.isdisjoint(("env", "sumocfg", "net_file")):
        settings = with_kept_inputs(settings, folder, out, but=named)
    return settings


def _load(folder: RunFolder, settings: Settings, step: int | None) -> _Player:
    rng = functools.partial(stream, settings.options.seed, "evaluation")
    if not settings.learns:
        env = make_environment(settings)
        return _Player(env, lambda seed: baseline_controller(settings.agent, env, rng(seed)), None)
    import torch

    from tlcrl.runs.policy import Policy

    torch.set_num_threads(1)
    policy = Policy.load(folder.path, step)
    if policy.content["origin"]["id"] != folder.record()["id"]:
        raise DamagedError(f"{folder.policy_file(step)} is another run's policy")
    env = make_environment(settings, policy.source)
    try:
        controllers = policy.controllers(env, settings.config["env"])
    except UserError as error:
        env.close()
        raise UserError(f"{folder.path.name} cannot be played here: {error}") from None
    return _Player(env, lambda seed: controllers(rng(seed)), policy.content["origin"]["step"])
