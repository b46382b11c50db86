"""Plays a stored run's policy, or its baseline, on test traffic."""

import contextlib
import functools
from collections.abc import Callable, Sequence
from pathlib import Path

from tlcrl.config.settings import Settings, resolve
from tlcrl.errors import UserError
from tlcrl.interface import Controller, Environment
from tlcrl.runs.assembly import baseline_controller, make_environment
from tlcrl.runs.identity import identify
from tlcrl.runs.loop import mean_of, play_through
from tlcrl.runs.seeds import stream
from tlcrl.store.folder import Row, RunFolder, encode


def load(
    run: Path | str, policy: int | None = None, overrides: Sequence[str] = ()
) -> tuple[Environment, Callable[[int], Controller]]:
    """A run's environment, and a function from a traffic seed to its controller for that episode."""
    return _load(RunFolder(Path(run)), _settings(RunFolder(Path(run)), overrides), policy)


def evaluate(
    run: Path | str,
    seeds: Sequence[int],
    policy: int | None = None,
    overrides: Sequence[str] = (),
    sumo_output: Path | None = None,
) -> Row:
    """The mean measures over one episode per seed. They are added to the run's tests.jsonl."""
    folder = RunFolder(Path(run))
    record, settings = folder.record(), _settings(folder, overrides)
    env, new_controller = _load(folder, settings, policy)
    with contextlib.closing(env):
        episodes = [play_through(env, new_controller(seed), seed, sumo_output) for seed in seeds]

    played, trained = identify(resolve(settings.config | {"source": None})), record["settings"]
    inputs = {f"env.{key}" for key in getattr(settings.env, "inputs", dict)()}
    changed = sorted(key for key in inputs if played.settings[key] != trained.get(key))
    status = folder.status()
    row = {
        "kind": "test",
        "episode": status.get("episode") if policy is None else None,
        "env_step": status.get("env_step") if policy is None else policy,
        **mean_of(episodes),
        "traffic_seeds": list(seeds),
        "episodes": episodes,
        "scenario": played.scenario,
        "overrides": list(overrides) or [f"{key} (changed since training)" for key in changed],
        "policy": policy,
        "held_out_demand": played.held_out_demand or played.scenario != record["scenario"] or _replaces_demand(changed),
    }
    with folder.tests_file.open("ab") as file:
        file.write(encode(row))
    return row


def _replaces_demand(changed: Sequence[str]) -> bool:
    return any(key.endswith("route_files") for key in changed)


def _settings(folder: RunFolder, overrides: Sequence[str]) -> Settings:
    folder.record()
    config = folder.config()
    if overrides:
        from tlcrl.composition import override_env  # Hydra takes a while to import

        config["env"] = override_env(config["env"], overrides)
    return resolve(config)


def _load(folder: RunFolder, settings: Settings, step: int | None) -> tuple[Environment, Callable[[int], Controller]]:
    rng = functools.partial(stream, settings.options.seed, "evaluation")
    if not settings.learns:
        env = make_environment(settings)
        return env, lambda seed: baseline_controller(settings.agent, env, rng(seed))
    import torch

    from tlcrl.runs.policy import Policy, greedy

    torch.set_num_threads(1)
    policy = Policy.load(folder.path, step)
    if step is None and policy.content["origin"]["step"] != folder.status().get("env_step"):
        raise UserError(f"{folder.path} has no final policy, as it has not finished its raised budget")
    env = make_environment(settings, policy.source)
    try:
        policy.check_fit(env.views, env.actions, settings.config["env"])
    except UserError as error:
        env.close()
        raise UserError(f"{folder.path.name} cannot be played here: {error}") from None
    q = policy.q_function(env.views, max(map(len, env.actions)))
    return env, lambda seed: greedy(q, env.views, rng(seed))
