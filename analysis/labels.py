"""Short names, and an order, for sets of settings."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

Keys = Mapping[str, Any]  # flat settings

_LEADING = (
    "env.name", "agent.name", "abstraction.name", "heads", "prior", "exploration.name", "reward.name", "source.step",
    "source.abstraction.name",
)  # fmt: skip
# These follow from other keys or mean little to a reader, so they are named only when nothing else differs.
_TRAILING = ("network.name", "policy_every", "eval.every", "eval.episodes", "code")
_FEW = 4  # up to this many differing keys are all named


def name_apart(settings: Sequence[Keys], wanted: Sequence[str] = ()) -> list[str]:
    """A distinct label for each entry, made from the `wanted` keys or else from those that differ."""
    keys = sorted({key for entry in settings for key in entry}, key=prominence)
    if not wanted:
        differing = [key for key in differing_keys(settings) if not _is_minor(key)]
        if len(differing) > _FEW:  # presets differ in many keys, and their names say it all
            differing = [key for key in differing if key in _LEADING]
        if not differing or "heads" in differing or "prior" in differing or "agent.name" in differing:
            differing += [key for key in ("agent.name", "heads", "prior") if key in keys]
        wanted = sorted(set(differing), key=prominence)
    shown = list(wanted)
    seen = [tuple(repr(entry.get(key)) for key in shown) for entry in settings]
    for key in keys:
        finer = [(*values, repr(entry.get(key))) for values, entry in zip(seen, settings, strict=True)]
        if len(set(finer)) > len(set(seen)):
            shown, seen = [*shown, key], finer
    labels = [describe(entry, shown, keys) or str(entry.get("agent.name", "")) for entry in settings]
    counts, numbers = Counter(labels), Counter[str]()
    for index, label in enumerate(labels):
        if counts[label] > 1:  # values that round alike
            numbers[label] += 1
            labels[index] = f"{label} #{numbers[label]}"
    return labels


def describe(settings: Keys, shown: Sequence[str], all_keys: Sequence[str] = ()) -> str:
    """The `shown` keys in words. A key is cut to its last part unless another key ends alike."""
    endings = Counter(key.rpartition(".")[2] for key in {*shown, *all_keys} if not key.startswith("source."))
    words = []
    for key in shown:
        if key in settings:
            ending = key.rpartition(".")[2]
            is_clear = endings[ending] == 1 and key.startswith(("agent.", "network.", "env."))
            words.append(_phrase(key, ending if is_clear else key, settings[key]))
    return ", ".join(word for word in words if word)


def differing_keys(settings: Sequence[Keys]) -> list[str]:
    """Keys with more than one value. To lack a key, as a baseline lacks the learner's, is not to differ."""
    values: dict[str, set[str]] = {}
    for entry in settings:
        for key, value in entry.items():
            values.setdefault(key, set()).add(repr(value))
    return sorted((key for key, seen in values.items() if len(seen) > 1), key=prominence)


def prominence(key: str) -> tuple[int, str]:
    if key in _LEADING:
        return _LEADING.index(key), key
    return len(_LEADING) + _is_minor(key) + (key == "code"), key


def natural_order(settings: Keys) -> tuple[Any, ...]:
    """Learners come first, the plainest of them at the front, and numbers ascend."""
    keys = ["heads", "prior", "source.step", *sorted(settings, key=prominence)]
    return "heads" not in settings, *((key, sortable(settings.get(key))) for key in keys)


def sortable(value: Any) -> tuple[int, float, str]:
    if value is None:
        return 0, 0, ""
    return (1, value, "") if isinstance(value, int | float) else (2, 0, str(value))


def brief(value: Any) -> str:
    if isinstance(value, float):
        return (
            f"{value:.2e}".replace("0e", "e").replace(".0e", "e").replace("e-0", "e-")
            if 0 < value < 0.01
            else f"{value:.4g}"
        )
    if isinstance(value, list):
        return "[" + ",".join(map(brief, value)) + "]"
    return str(value)


def slug(text: str) -> str:
    """Fit for a file name."""
    return re.sub(r"\W+", "_", text)[:40]


def _is_minor(key: str) -> bool:
    return key in _TRAILING or key.endswith("_target_") or (key.startswith("source.") and key not in _LEADING)


def _phrase(key: str, name: str, value: Any) -> str:
    match key, value:
        case ("heads", 1) | ("prior", False):
            return ""
        case "heads", _:
            return f"{value} heads"
        case "source.step", None:
            return "no reuse"
        case "source.step", int():
            return f"source at {value // 1000}k steps" if value and value % 1000 == 0 else f"source at {value} steps"
        case "source.step", _:
            return f"source at {value}"
        case "source.abstraction.name", _:
            return f"from {value}"
        case "code", _:
            return f"code {value}"
        case "reward.name", _:
            return f"{value} reward"
        case _, None | False:
            return f"no {name}"
        case _, True:
            return name
    return str(value) if key.endswith(".name") and key.count(".") == 1 else f"{name}={brief(value)}"
