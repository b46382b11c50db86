"""The words that tell the runs of a sweep apart in their folders' names."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from tlcrl.config.identity import Identity
from tlcrl.config.overrides import bare

_ALWAYS_NAMED = {"env", "agent", "abstraction", "heads", "prior", "env.sumocfg", "env.net_file"}


def swept_keys(points: Iterable[Mapping[str, Any]]) -> list[str]:
    """The keys that the jobs set to different values, or that only some of one agent's jobs set."""
    by_agent: dict[str, list[Mapping[str, Any]]] = defaultdict(list)
    for values in points:
        by_agent[repr(values.get("agent"))].append(values)
    swept = {
        bare(key)
        for alike in by_agent.values()
        for key in {key for values in alike for key in values}
        if len({repr(values.get(key)) for values in alike}) > 1
    }
    return sorted(swept)


def words_for(identity: Identity, config: Mapping[str, Any], swept: Collection[str]) -> list[str]:
    """Such as `delay` for reward=delay, and `lr0.001` for agent.lr=0.001. Keys that the run ignores give none."""
    words = []
    for key in swept:
        if key in _ALWAYS_NAMED:
            continue
        if f"{key}.name" in identity.settings:
            words.append(identity.settings[f"{key}.name"])
        elif key in identity.settings:
            group, _, leaf = key.rpartition(".")
            is_file = key.startswith("env.") and key.endswith("_files")  # whose setting is only a digest
            words.append(_word(leaf, config[group][leaf] if is_file else identity.settings[key], is_file))
    return words


def _word(name: str, value: Any, is_file: bool) -> str:
    match value:
        case None | False:
            return f"no_{name}"
        case True:
            return name
        case int():
            return f"{name}{value}"
        case float():
            return name + np.format_float_positional(value, 4, fractional=False, trim="-")
        case list() if is_file:
            return "+".join(Path(file).name.partition(".")[0] for file in value)
        case list():
            return name + "+".join(map(str, value))
    return f"{name}_{value}"
