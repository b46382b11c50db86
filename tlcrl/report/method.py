"""All that another person needs to repeat a report."""

import hashlib
import platform
from pathlib import Path
from typing import Any

from tlcrl.config.settings import arguments, flatten
from tlcrl.report.comparison import Comparison, Contender
from tlcrl.runs.evaluation import demand_of
from tlcrl.runs.provenance import versions
from tlcrl.store.folder import RunFolder

_MOST_WARNINGS = 12


def method_of(comparison: Comparison, command: str) -> dict[str, Any]:
    scenario = comparison.contenders[0].settings
    files: Any = getattr(scenario.env, "named_inputs", dict)().values()
    base = [episode for episode in comparison.episodes if episode.condition.kind == "base"]
    closure = None
    if comparison.closed:
        approach, closed = comparison.closed
        missed = sum(each.condition.kind == "closure" and not each.measures["closed"] for each in comparison.episodes)
        closure = {"signal": approach.signal, "approach": approach.name, **vars(closed), "episodes_without": missed}
    return {
        "command": command,
        "seeds": list(comparison.seeds),
        "begin": base[0].start,
        "end": base[0].start + base[0].measures["seconds"],
        "versions": {"python": platform.python_version(), **versions()},
        "inputs": [{"file": str(name), "sha256": _sha256(source)} for each in files for name, source in each],
        "env": arguments(scenario.config["env"]),
        "controllers": {each.name: _controller(each, scenario.config["env"]) for each in comparison.contenders},
        "occupancy": dict(comparison.occupancy),
        "closure": closure,
        "not_played": comparison.faults,
        "warnings": _warnings(base),
    }


def _controller(contender: Contender, common: dict[str, Any]) -> dict[str, Any]:
    config = contender.settings.config
    facts = {"own_env": {key: value for key, value in config["env"].items() if value != common.get(key)}}
    if not hasattr(contender.settings.agent, "programs"):
        facts["sensors"] = {
            key: value
            for key, value in flatten(config).items()
            if key.startswith("sensors.") and key != "sensors._target_"
        }
    if not contender.trial.run:
        return {"agent": arguments(config["agent"]), **facts}
    folder = RunFolder(contender.trial.run)
    record = folder.record()
    policy = {"policy_sha256": _sha256(folder.policy_file())} if contender.settings.learns else {}
    demand = demand_of(folder, contender.settings, record)["demand"] if contender.settings.learns else "other"
    trained = {"trained_on": record["scenario"], "steps": folder.status().get("env_step"), "demand": demand}
    return {"run": str(folder.path), "id": record["id"], **trained, **policy, **facts}


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _warnings(episodes: list[Any]) -> list[str]:
    """One of each kind. Collisions have a table of their own."""
    said = (warning for episode in episodes for warning in episode.warnings if "collision" not in warning.lower())
    kinds = {
        "".join(filter(str.isalpha, "".join(warning.split("'")[::2]).partition("(")[0])): warning for warning in said
    }
    return sorted(kinds.values())[:_MOST_WARNINGS]
