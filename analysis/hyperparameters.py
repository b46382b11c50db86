"""The table of settings: those that all agents share once, and the others for each agent."""

import json
from typing import Any

import pandas as pd

from tlcrl.analysis.grouping import Pool
from tlcrl.analysis.labels import differing_keys, gather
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
        values = {label: _written(entry[key]) for label, entry in settings.items() if key in entry}
        if key in differing:
            rows += [(key, values[alike[0]], " / ".join(alike)) for alike in gather(values, values.__getitem__)]
        elif (value := next(iter(values.values()))) != "null":
            rows.append((key, value, ""))
    table = pd.DataFrame(rows, columns=["key", "value", "only_for"])
    return Table(table, table.set_axis(["Key", "Value", "Only for"], axis="columns"))


def _written(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
