"""Short names, and an order, for sets of settings."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

Keys = Mapping[str, Any]  # flat settings

_LEADING = (
    "env.name", "agent.name", "abstraction.name", "heads", "prior", "exploration.name", "reward.name", "sensors.name",
    "source.step", "source.abstraction.name", "source.scenario",
)  # fmt: skip
# These follow from other keys or mean little to a reader, so they are named only when nothing else differs.
_TRAILING = ("network.name", "policy_every", "eval.every", "eval.episodes", "code")
_LAST_RESORT = ("code", "source.group")
_AGENT = ("agent.name", "heads", "prior")
_FEW = 4  # up to this many differing keys are all named
_MOST_SWEPT = 6


def name_apart(settings: Sequence[Keys], wanted: Sequence[str] = ()) -> list[str]:
    """A distinct label for each entry, from the `wanted` keys or the telling ones, and more only where needed."""
    keys = sorted({key for entry in settings for key in entry}, key=prominence)
    plain = [_without_idle_keys(entry) for entry in settings]
    wanted = wanted or _telling_keys(plain)
    shown = [[key for key in wanted if key in entry] for entry in plain]
    everyone = range(len(settings))
    alike = gather(everyone, lambda index: tuple((key, repr(settings[index][key])) for key in shown[index]))
    for key in keys:
        values = [repr(entry.get(key)) for entry in settings]
        finer = [gather(indices, values.__getitem__) for indices in alike]
        for index in (index for parts in finer if len(parts) > 1 for part in parts for index in part):
            if settings[index].get(key) is not None or not is_minor(key):
                shown[index].append(key)
        alike = [part for parts in finer for part in parts]
    labels = [
        describe(settings[index], shown[index], keys) or settings[index].get("agent.name", "") for index in everyone
    ]
    counts, numbers = Counter(labels), Counter[str]()
    for index, label in enumerate(labels):
        if counts[label] > 1:  # values that round alike
            numbers[label] += 1
            labels[index] = f"{label} #{numbers[label]}"
    return labels


def gather[T](items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    """Items with the same key together, in the order in which they came."""
    groups: dict[Hashable, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return list(groups.values())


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
    return len(_LEADING) + is_minor(key) + (key in _LAST_RESORT), key


def natural_order(settings: Keys) -> tuple[Any, ...]:
    """Learners come first, the plainest of them at the front, and numbers ascend."""
    keys = ["heads", "prior", "source.step", *sorted(settings, key=prominence)]
    return not settings.keys() & {"heads", "source.step"}, *((key, sortable(settings.get(key))) for key in keys)


def sortable(value: Any) -> tuple[int, float, str]:
    if value is None:
        return 0, 0, ""
    return (1, value, "") if isinstance(value, int | float) else (2, 0, str(value))


def brief(value: Any) -> str:
    if isinstance(value, float):
        is_small = 0 < abs(value) < 0.01
        return np.format_float_scientific(value, 3, trim="-", exp_digits=1) if is_small else f"{value:.4g}"
    if isinstance(value, list):
        return "[" + ",".join(map(brief, value)) + "]"
    return str(value)


def slug(text: str) -> str:
    """Fit for a file name."""
    return re.sub(r"[^\w.]+", "_", text).strip("_.")[:60]


def is_minor(key: str) -> bool:
    return key in _TRAILING or key.endswith("_target_") or (key.startswith("source.") and key not in _LEADING)


def _telling_keys(settings: Sequence[Keys]) -> list[str]:
    differing = [key for key in differing_keys(settings) if not is_minor(key)]
    if len(differing) > _FEW:  # presets differ in many keys, and their names say it all
        presets = gather(settings, lambda entry: tuple(entry.get(key) for key in _LEADING if key.endswith(".name")))
        swept = {
            key for preset in presets for key in differing_keys(preset) if key not in _LEADING and not is_minor(key)
        }
        differing = [key for key in differing if key in _LEADING or (key in swept and len(swept) <= _MOST_SWEPT)]
    if not differing or any(key in differing for key in _AGENT):
        differing += _AGENT
    return sorted(set(differing), key=prominence)


def _without_idle_keys(settings: Keys) -> Keys:
    """An agent that does not learn acts the same under any reward."""
    is_baseline = "agent.name" in settings and not settings.keys() & {"heads", "source.step"}
    return {key: value for key, value in settings.items() if not (is_baseline and key.startswith("reward."))}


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
        case (("source.abstraction.name" | "source.scenario"), _):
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
