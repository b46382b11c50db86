"""Reads `key=value` overrides: Hydra's grammar, except that paths and ids need no quoting."""

import itertools
import math
import os
import random
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, cast

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import IntervalSweep
from hydra.errors import HydraException

from tlcrl.errors import UserError

MOST_JOBS = 100_000
# Hydra would read the signal id 360082_360083, or a folder named 1e-3, as a number.
_TEXT_KEY = re.compile(r"source|study|wandb\.(project|entity)|env\.(signals|sumocfg|\w+_files?)")
_NEVER_SPLIT = re.compile(r"out|hydra\.launcher\.(partition|account|qos|gres|constraint|exclude|container)")
_ITEM = re.compile(r"""(?:\[[^\]]*\]|(?<![^,])\s*(?:'[^']*'|"[^"]*")|[^,])+""")


@dataclass(frozen=True)
class Interval:
    """A range for random search. It gives integers, both ends included, if its ends are integers."""

    start: float
    end: float
    log: bool

    def draw(self, rng: random.Random) -> float:
        whole = isinstance(self.start, int)
        low, high = self.start, self.end + whole
        value = math.exp(rng.uniform(math.log(low), math.log(high))) if self.log else rng.uniform(low, high)
        # Four digits keep labels and the winner's overrides readable.
        return math.floor(value) if whole else min(max(float(f"{value:.4g}"), low), high)


Axis = list[Any] | Interval


def read_overrides(arguments: Iterable[str]) -> dict[str, Axis]:
    """The values of each key. A key keeps its prefix (`+`, `++` or `~`); of two equal keys the last counts."""
    axes: dict[str, Axis] = {}
    for argument in arguments:
        key, is_pair, text = argument.partition("=")
        if not re.fullmatch(r"(\+\+?|~)?[\w./@-]+", key) or not (is_pair or key.startswith("~")):
            raise UserError(f"{argument}: expected key=value")
        axes[key] = read_axis(key, text) if is_pair else [None]
    return axes


def read_axis(key: str, text: str) -> Axis:
    key = bare(key)
    if not text:
        raise UserError(f"{key}=: needs a value; null switches a key off")
    is_text = _TEXT_KEY.fullmatch(key)
    if _NEVER_SPLIT.fullmatch(key) or (is_text and os.path.exists(os.path.expanduser(text))):  # noqa: PTH110, PTH111
        return [_literal(text, lists=False)]
    if not is_text:
        try:
            return _by_hydra(key, text)
        except HydraException:
            pass  # accents, parentheses or `=`: it is text after all
    return [_literal(item) for item in _ITEM.findall(text)]


def single_values(axes: dict[str, Axis]) -> dict[str, Any]:
    """The overrides of a single run, which sweeps nothing."""
    for key, axis in axes.items():
        if isinstance(axis, Interval) or len(axis) != 1:
            raise UserError(f"{key}: has several values. Add -m to sweep over them, or write a list as [a,b].")
    return {key: axis[0] for key, axis in axes.items() if isinstance(axis, list)}


def bare(key: str) -> str:
    return key.lstrip("+~")


def _by_hydra(key: str, text: str) -> Axis:
    spelled_out = re.sub(r"\blog\(([^()]*)\)", r"tag(log,interval(\1))", text)
    (override,) = OverridesParser.create().parse_overrides([f"key={spelled_out}"])
    value = override.value()
    if isinstance(value, IntervalSweep):
        interval = Interval(cast(float, value.start), cast(float, value.end), "log" in value.tags)
        if interval.start >= interval.end or (interval.log and interval.start <= 0):
            raise UserError(f"{key}={text}: a range should rise, and a log range should start above 0")
        return interval
    if not override.is_sweep_override():
        return [value]
    values = [override._convert_value(item) for item in itertools.islice(override.sweep_iterator(), MOST_JOBS + 1)]
    if not 0 < len(values) <= MOST_JOBS:
        raise UserError(f"{key}={text}: holds {f'more than the limit of {MOST_JOBS:,}' if values else 'no'} values")
    return values


def _literal(text: str, *, lists: bool = True) -> Any:
    text = text.strip()
    if lists and text.startswith("[") and text.endswith("]"):
        return [_literal(item) for item in _ITEM.findall(text[1:-1])]
    if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"":
        return text[1:-1]
    return None if text == "null" else text
