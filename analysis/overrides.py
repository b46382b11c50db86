"""The command line that trains a run's settings again."""

import json
import shlex
from typing import Any

from tlcrl.analysis.records import Run
from tlcrl.composition import Composer
from tlcrl.config.settings import COMPONENTS, flatten


def overrides_of(run: Run) -> str:
    """The presets and keys that differ from today's defaults, and the budget, quoted for a shell. No seed."""
    config = flatten(run.folder.config())  # it has the paths, where the settings have digests of the files
    composer = Composer()
    presets: dict[str, str] = {}
    words: dict[str, Any] = {}
    for group in COMPONENTS:  # earlier groups can choose later ones
        name = config.get(f"{group}.name")
        if name and (group in ("env", "agent") or name != composer.fill(presets)[0][group]["name"]):
            words[group] = name
            if name in composer.options(group):
                presets[group] = name
    defaults = flatten(composer.fill(presets)[0])
    for key, value in config.items():
        if (key in run.settings or key == "source") and not key.endswith((".name", "._target_")):
            group = key.partition(".")[0]
            is_users_own = group in words and group not in presets  # so its defaults are unknown here
            if key not in defaults or is_users_own:
                words[f"++{key}"] = value
            elif value != defaults[key]:
                words[key] = value
    words |= {key: limit for key, limit in zip(("episodes", "steps"), run.budget, strict=True) if limit is not None}
    return shlex.join(f"{key}={as_typed(value)}" for key, value in words.items())


def as_typed(value: Any) -> str:
    if isinstance(value, list):
        return "[" + ",".join(map(as_typed, value)) + "]"
    return value if isinstance(value, str) else json.dumps(value)
