"""The stored formats, and the steps from each to the next. Files are migrated as they are read, never in place."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

from tlcrl.config.first_names import FIRST_NAMES
from tlcrl.errors import UserError
from tlcrl.store import learner_formats

FORMAT = 2
Kind = Literal["record", "config", "archive"]  # an archive is a checkpoint or a policy
Content = dict[str, Any]

_STABLE_NAMES = {first: name for name, first in FIRST_NAMES.items()}


def upgraded(kind: Kind, content: Content, found: int, path: Path) -> Content:
    """`content`, which was stored in format `found`, in today's format."""
    if found > FORMAT:
        raise UserError(f"{path} has format {found}, but this tlcrl reads up to format {FORMAT}. Upgrade tlcrl.")
    for version in range(found, FORMAT):
        content = _STEPS[version](kind, content)
    return content if kind == "config" else content | {"format": FORMAT}


def _from_format_1(kind: Kind, content: Content) -> Content:
    """Format 1 named parts by their module paths, and took every agent without heads for a rule."""
    content = _with_stable_names(content)
    if kind == "record":
        content |= {"learns": "heads" in content["settings"], "deterministic": False, "studies": []}
    elif kind == "config":
        content = learner_formats.config_from_format_1(content)
    else:
        content = learner_formats.archive_from_format_1(content)
    return content


def _with_stable_names(node: Any) -> Any:
    if type(node) is not dict:
        return node
    return {
        key: _STABLE_NAMES.get(value, value) if str(key).endswith("_target_") else _with_stable_names(value)
        for key, value in node.items()
    }


# A config has the format of its record, which is written after it. So a step must leave a newer config as it is.
_STEPS: dict[int, Callable[[Kind, Content], Content]] = {1: _from_format_1}
