"""Finds the policy behind `source=`, and checks that its values mean the same as the new agent's."""

import contextlib
import functools
from pathlib import Path

from tlcrl.config.settings import Config, Settings, flatten
from tlcrl.errors import DamagedError, UserError
from tlcrl.interface import Task
from tlcrl.runs.policy import Policy, Spaces, policy_path
from tlcrl.store import archive
from tlcrl.store.folder import RunFolder, find_runs


def locate_source(settings: Settings) -> Path:
    """The source's file or, once that is gone, the copy that an earlier run made of it."""
    source = settings.options.source
    assert source is not None
    if isinstance(source, Path) and not source.exists():
        copies = [run for run in find_runs(settings.options.out) if _reuses(run, source)]
        if copies:
            return max((run.source_file for run in copies), key=lambda file: file.stat().st_mtime)
    try:
        return policy_path(source)
    except UserError as error:
        raise UserError(f"source: {error}") from None


def load_source(settings: Settings) -> Policy:
    path = locate_source(settings)
    if not path.exists():
        raise DamagedError(f"source: {path} is missing")
    stat = path.stat()
    return _load(path, stat.st_mtime_ns, stat.st_size)


def source_origin(settings: Settings) -> Config:
    return load_source(settings).content["origin"]


def check_source(settings: Settings, source: Policy, env: Task) -> None:
    def meaning(config: Config) -> Config:
        keys = flatten({"reward": config.get("reward", {"name": config["env"]["name"]})})
        if getattr(settings.agent, "fine_tune", False):  # it only starts from those values
            return keys
        return keys | {
            "agent.gamma": config["agent"].get("gamma"),
            "env.decision_interval": config["env"].get("decision_interval"),
        }

    theirs, ours = meaning(source.config), meaning(settings.config)
    keys = ["reward.name"] if theirs["reward.name"] != ours["reward.name"] else []
    keys += [key for key in ours if theirs.get(key) != ours[key] and not (keys and key.startswith("reward."))]
    try:
        if keys:
            differences = "; ".join(f"{key}={theirs.get(key)}, not {ours[key]}" for key in keys)
            raise UserError(f"its values are on another footing, as it was trained with {differences}")
        source.check_fit(Spaces.of(env, env.views[1:]), settings.config["env"])
    except UserError as error:
        raise UserError(f"source={settings.options.source} cannot be reused: {error}") from None


def _reuses(run: RunFolder, source: Path) -> bool:
    with contextlib.suppress(DamagedError):
        return archive.is_whole(run.source_file) and run.config()["source"] == str(source)
    return False


@functools.lru_cache(maxsize=2)
def _load(path: Path, *_version: int) -> Policy:
    return Policy.load(path)
