"""What determines a run's learning curve, and the folder name that follows from it."""

import dataclasses
import functools
import hashlib
import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from tlcrl.config import names
from tlcrl.config.first_names import FIRST_NAMES
from tlcrl.config.settings import COMPONENTS, Config, Settings, flatten

_NO_EFFECT = {
    "episodes", "steps", "out", "device", "threads", "checkpoint_every", "restart", "on_change", "study", "wandb",
    "env.backend", "compile_after",
}  # fmt: skip
# Top-level keys and groups that came after the first release, at the values that change nothing. A key that is added
# to a part states that value as its field's default instead.
_ADDED_LATER = {
    "workers": 1, "optimiser.name": "adam", "optimiser._target_": "builtin:optimiser.adam",
    "optimiser.betas": [0.9, 0.999], "optimiser.eps": 1e-8, "optimiser.weight_decay": 0,
    "sensors.name": "perfect", "sensors._target_": "builtin:sensors.perfect",
}  # fmt: skip
_LONGEST_WORD = 40
_LONGEST_NAME = 200  # bytes before the seed and the id; file systems allow 255 in all


@dataclass(frozen=True)
class Identity:
    id: str
    group: str  # shared by the runs that differ in seed alone
    name: str  # of the folder
    scenario: str  # a title for people
    seed: int
    learns: bool
    settings: Config  # flat, without the seed; files appear as digests of their contents
    source: Config | None  # id, group, name, settings, step and final: the reused policy's origin
    held_out_demand: bool

    @property
    def ending(self) -> str:
        """Of the folder's name, whatever words come before it."""
        return f"-seed{self.seed}-{self.id[:8]}"

    def named_with(self, words: Sequence[str]) -> Self:
        """With more words in the name, which tell the run from the others of its sweep."""
        readable = _joined([*self.name.removesuffix(self.ending).split("-"), *words])
        return replace(self, name=readable + self.ending)


def identity_of(settings: Settings, source: Config | None) -> Identity:
    """`source` is the origin of the policy that the run reuses."""
    neutral, idle = _neutral_values(settings.config), idle_keys(settings)
    flat: Config = {
        key: int(value) if isinstance(value, float) and value.is_integer() else value
        for key, value in flatten(settings.config).items()
        if _NO_EFFECT.isdisjoint((key, key.partition(".")[0])) and key not in idle and (key, value) not in neutral
    }
    flat.pop("source", None)
    seed = flat.pop("seed")
    scenario, held_out = flat["env.name"], True
    if getattr(settings.env, "is_traffic", False):
        scenario, held_out = settings.env.title() or scenario, settings.env.holds_out_demand()
        flat |= input_digests(settings.env)

    # Keys that are off are left out, so that adding one in a later release renames no run.
    effective = {
        key: FIRST_NAMES.get(value, value) if key.endswith("._target_") else value
        for key, value in flat.items()
        if value is not None and value is not False
    }
    # Each seed's source ends at another step, and their targets still belong together.
    group = _digest([effective, source and (source["group"], source["final"] or source["step"])])
    run_id = _digest([effective, seed, source and (source["id"], source["step"])])

    words = [scenario, flat["agent.name"], flat.get("abstraction.name"), flat.get("sensors.name")]
    words += [flat.get("heads", 1) > 1 and f"heads{flat['heads']}", flat.get("prior") and "prior"]
    words += [source and f"reuse{source['step']}"]
    readable = _joined(re.sub(r"\W+", "_", word) for word in words if word)
    name = f"{readable}-seed{seed}-{run_id[:8]}"
    return Identity(run_id, group, name, scenario, seed, settings.learns, flat, source, held_out)


def input_digests(scenario: Any) -> dict[str, str]:
    """For each key that names files of the user's, one digest of all the files behind it."""
    inputs: dict[str, Sequence[Path]] = getattr(scenario, "inputs", dict)()
    return {f"env.{key}": _digest([file_digest(file) for file in files]) for key, files in inputs.items()}


def idle_keys(settings: Settings) -> set[str]:
    """Keys that other settings have switched off."""
    config = settings.config
    switches = {"eval.episodes": config["eval"]["every"] > 0}
    if "heads" in config:
        switches |= {
            "agent.mask_probability": config["heads"] > 1,
            "agent.decide_every": not config.get("source"),
            "agent.prior_scale": config["prior"],
            "agent.importance_exponent": config["agent"].get("priority_exponent") is not None,
        }
    return {key for key, on in switches.items() if not on}


def file_digest(path: Path) -> str:
    stat = path.stat()
    return _contents_digest(path, stat.st_mtime_ns, stat.st_ctime_ns, stat.st_size)


@functools.cache
def _contents_digest(path: Path, *_version: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def _neutral_values(config: Config) -> list[tuple[str, Any]]:
    neutral = list(_ADDED_LATER.items())
    for group in filter(config.__contains__, COMPONENTS):
        target = config[group]["_target_"]
        if target in names.PLACES and dataclasses.is_dataclass(part := names.find(target)):
            neutral += [(f"{group}.{field.name}", field.default) for field in dataclasses.fields(part)]
    return neutral


def _joined(words: Iterable[str]) -> str:
    text = "-".join(re.sub(r"[^\w.+]+", "_", word)[:_LONGEST_WORD] for word in words)
    return text.encode()[:_LONGEST_NAME].decode(errors="ignore")


def _digest(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]
