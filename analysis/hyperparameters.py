"""The table of settings: those that all agents share once, and the others for each agent."""

import json

import pandas as pd

from tlcrl.analysis.grouping import Pool
from tlcrl.analysis.labels import differing_keys
from tlcrl.analysis.scores import full_label
from tlcrl.analysis.spec import Spec
from tlcrl.analysis.tables import Table


def hyperparameters(pools: list[Pool], spec: Spec) -> Table:
    settings = {
        full_label(pool, spec): {
            key: value for key, value in pool.settings.items() if not key.endswith(("_target_", ".group"))
        }
        | dict(zip(("episodes", "steps"), pool.runs[0].budget, strict=True))
        | {"seeds": len(pool.runs)}
        for pool in pools
    }
    differing = set(differing_keys(list(settings.values())))
    rows = []
    for key in sorted({key for entry in settings.values() for key in entry}, key=lambda key: (key in differing, key)):
        values = {label: entry[key] for label, entry in settings.items() if key in entry}
        if key in differing:
            rows += [(key, label, value) for label, value in values.items()]
        elif (value := next(iter(values.values()))) is not None:
            rows.append((key, next(iter(values)) if len(values) == 1 < len(settings) else "all that use it", value))
    numbers = pd.DataFrame(
        [
            (key, who, value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))
            for key, who, value in rows
        ],
        columns=["key", "agent", "value"],
    )
    return Table(numbers, numbers.rename(columns=str.capitalize))
