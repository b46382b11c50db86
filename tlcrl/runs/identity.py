"""What determines a run's learning curve, and the folder name that follows from it."""

import functools
import hashlib
import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tlcrl.config.settings import Config, Settings, flatten
from tlcrl.store.folder import RunFolder

_NO_EFFECT = {
    "episodes", "steps", "out", "device", "threads", "checkpoint_every", "restart", "on_change", "study", "wandb",
    "env.backend",
}  # fmt: skip


@dataclass(frozen=True)
class Identity:
    id: str
    group: str  # shared by the runs that differ in seed alone
    name: str  # of the folder
    scenario: str  # a title for people
    seed: int
    settings: Config  # flat, without the seed; files appear as digests of their contents
    source: Config | None  # id, group, name, settings, step and final: the reused policy's origin
    held_out_demand: bool


def identify(settings: Settings) -> Identity:
    flat: Config = {
        key: int(value) if isinstance(value, float) and value.is_integer() else value
        for key, value in flatten(settings.config).items()
        if key not in _NO_EFFECT and key.partition(".")[0] not in _NO_EFFECT and key not in idle_keys(settings)
    }
    seed = flat.pop("seed")
    scenario, held_out = flat["env.name"], True
    if getattr(settings.env, "is_traffic", False):
        scenario, held_out = settings.env.title() or scenario, settings.env.holds_out_demand()
        for key, files in settings.env.inputs().items():
            flat[f"env.{key}"] = _digest([file_digest(file) for file in files])

    flat.pop("source", None)
    source = None
    if settings.options.source:
        from tlcrl.runs.reuse import source_origin  # imports torch, which runs without a source may not need

        source = source_origin(settings)
    # Each seed's source ends at another step, and their targets still belong together.
    pooled_source = source and (source["group"], source["final"] or source["step"])
    # Keys that are off are left out, so that adding one in a later release renames no run.
    effective = {key: value for key, value in flat.items() if value is not None and value is not False}
    group = _digest([effective, pooled_source])
    run_id = _digest([effective, seed, source and (source["id"], source["step"])])

    words = [scenario, flat["agent.name"]]
    if settings.learns:
        words += [flat.get("abstraction.name"), flat["heads"] > 1 and f"heads{flat['heads']}"]
        words += [flat["prior"] and "prior", source and f"reuse{source['step']}"]
    readable = "-".join(re.sub(r"\W+", "_", word)[:40] for word in words if word)
    return Identity(run_id, group, f"{readable}-seed{seed}-{run_id[:8]}", scenario, seed, flat, source, held_out)


def folder_of(settings: Settings, identity: Identity) -> RunFolder:
    return RunFolder(settings.options.out / identity.name)


def idle_keys(settings: Settings) -> set[str]:
    """Keys that other settings have switched off."""
    switches = {"eval.episodes": settings.options.eval.every > 0}
    if settings.learns:
        switches |= {
            "agent.mask_probability": settings.options.heads > 1,
            "agent.prior_scale": settings.options.prior,
            "agent.importance_exponent": settings.agent.priority_exponent is not None,
        }
    return {key for key, on in switches.items() if not on}


def file_digest(path: Path) -> str:
    stat = path.stat()
    return _contents_digest(path, stat.st_mtime_ns, stat.st_size)


@functools.cache
def _contents_digest(path: Path, *_version: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def _digest(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]
