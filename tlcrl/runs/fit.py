"""What a policy was trained on, and whether it means the same in another environment."""

import ast
import functools
import hashlib
import inspect
import sys
from collections.abc import Sequence
from typing import Any

from tlcrl.config.settings import Config, build
from tlcrl.interface import Task

_MOST_NAMED = 5
_CODE = " with the code "


def trained_on(config: Config, env: Task) -> dict[str, Any]:
    return {
        "signals": list(env.layout.signals),
        "actions": [list(actions) for actions in env.actions],
        "shape": list(env.views[0].shape),
        "features": features_of(config),
    }


def features_of(config: Config) -> list[str]:
    """The abstraction's `features`. If one of the user's names none, a digest of its code stands in for them."""
    if "abstraction" not in config:
        return []
    abstraction = build("abstraction", config["abstraction"])
    kind: type = type(abstraction)
    if hasattr(abstraction, "features"):
        return list(map(str, abstraction.features))
    return [] if kind.__module__.startswith("tlcrl.") else [f"{kind.__name__}{_CODE}{_digest(kind)}"]


def other_features(stored: dict[str, Any], config: Config, *, accept_edits: bool = False) -> str | None:
    """`accept_edits` lets the code of an abstraction change that does not name its features."""
    then, now = stored["features"], features_of(config)
    if then is None or then == now:  # format 1 did not record those of a user's abstraction
        return None
    if accept_edits and any(_CODE in name for name in then):
        return None
    gone, new = [name for name in then if name not in now], [name for name in now if name not in then]
    changes = [
        f"{words} {', '.join(names)}" for words, names in (("no longer gives", gone), ("now gives", new)) if names
    ]
    how = " and ".join(changes) or "now gives them in another order"
    return f"it reads other features: abstraction={config['abstraction']['name']} {how}"


def changed_stages(stored: dict[str, Any], env: Task) -> str | None:
    """Names the signals that it knows, and whose actions are no longer the same."""
    now = dict(zip(env.layout.signals, map(list, env.actions), strict=True))
    signals = stored["signals"]
    if signals is None:  # format 1 did not record them, but a signal keeps its number of links
        links = [[len(actions[0]) for actions in each] for each in (stored["actions"], env.actions)]
        signals = list(now) if links[0] == links[1] else []
    changes = [
        f"signal {signal} had {'/'.join(then)}, and now has {'/'.join(now[signal])}"
        for signal, then in zip(signals, stored["actions"], strict=False)
        if now.get(signal, then) != then
    ]
    more = f"; and {len(changes) - _MOST_NAMED} more signals" if len(changes) > _MOST_NAMED else ""
    return "; ".join(changes[:_MOST_NAMED]) + more or None


def other_junctions(stored: dict[str, Any], env: Task) -> str | None:
    if changes := changed_stages(stored, env):
        return f"it was trained on other actions: {changes}"
    if [list(actions) for actions in env.actions] != stored["actions"]:
        return f"it was trained on other actions, {_sample(stored['actions'])}, than these, {_sample(env.actions)}"
    if list(env.views[0].shape) != stored["shape"]:
        return f"it was trained on frames of shape {stored['shape']}, not {list(env.views[0].shape)}"
    return None


def _sample(actions: Sequence[Sequence[str]]) -> str:
    return "/".join(actions[0]) + (f" and {len(actions) - 1} more signals" if len(actions) > 1 else "")


@functools.cache  # the file may be edited while a run trains on the code that it imported
def _digest(kind: type) -> str:
    """Of the class and of what it uses in its module. Comments, docstrings and other parts of the file do not count."""
    try:
        statements = ast.parse(inspect.getsource(sys.modules[kind.__module__]), optimize=2).body
    except OSError, TypeError:  # typed into an interpreter
        return "unknown"
    wanted, used = {kind.__name__}, list[ast.stmt]()
    while found := [node for node in statements if node not in used and wanted & _defined_by(node)]:
        used += found
        wanted |= {name.id for node in found for name in ast.walk(node) if isinstance(name, ast.Name)}
    return hashlib.sha256("\n".join(sorted(map(ast.unparse, used))).encode()).hexdigest()[:8]


def _defined_by(node: ast.stmt) -> set[str]:
    if isinstance(node, ast.ClassDef | ast.FunctionDef):
        return {node.name}
    return {name.id for name in ast.walk(node) if isinstance(name, ast.Name) and isinstance(name.ctx, ast.Store)}
