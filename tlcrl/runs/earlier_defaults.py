"""A command that began a run under an earlier release's defaults goes on meaning that run."""

import copy
from collections.abc import Collection

from tlcrl.composition import assign
from tlcrl.config.settings import Config, Settings, flatten, resolve
from tlcrl.errors import UserError
from tlcrl.runs.identity import Catalogue, identify
from tlcrl.store.folder import RunFolder

_RELEASE = "0.1."
# Under the option that has them: each key's default today, and in that release.
_CHANGED: dict[tuple[str, str], dict[str, tuple[object, object]]] = {
    ("abstraction.name", "matrix"): {
        "agent.decide_every": (4, None),
        "agent.own_reward": (True, False),
        "agent.lr_steps": (40000, 16000),
        "agent.target_every": (400, 200),
        "agent.reward_scale": (0.1, 0.05),
        "agent.prior_scale": (0.3, 1.0),
        "budget.episodes": (20, 80),
    },
    ("network.name", "conv"): {"network.hidden": ([64], [512]), "network.dueling": (True, False)},
}


def as_begun(settings: Settings, composed: Config, chosen: Collection[str], runs: Catalogue) -> Settings:
    """`settings`, unless `runs` has none with them but one with the earlier defaults. `chosen` keys are no defaults."""
    if not (runs and settings.learns) or settings.options.restart or settings.options.on_change == "restart":
        return settings
    flat, config = flatten(composed), copy.deepcopy(composed)
    for (group, option), keys in _CHANGED.items():
        for key, (now, then) in keys.items() if flat.get(group) == option else ():
            if key not in chosen and flat.get(key) == now:
                assign(config, key, then)
    if config == composed or runs.folder_of(identify(settings)).exists():
        return settings
    earlier = resolve(config)
    return earlier if _is_of_that_release(runs.folder_of(identify(earlier))) else settings


def _is_of_that_release(folder: RunFolder) -> bool:
    try:
        record = folder.record()
    except UserError:
        return folder.exists()  # the planner reports the damage
    first = record["accepted_changes"][0]["from"] if record["accepted_changes"] else record["versions"]
    return not first or first["tlcrl"].startswith(_RELEASE)
