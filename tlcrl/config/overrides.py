"""Overrides are in Hydra's grammar. This adds the quotes that let paths and signal ids work as they are typed."""

import itertools
import json
import math
import os
import random
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, cast

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import IntervalSweep, Override, Quote, QuotedString
from hydra.errors import HydraException

from tlcrl.errors import UserError

MOST_JOBS = 100_000
# Hydra would read the signal id 360082_360083, or a folder named 1e-3, as a number.
_TEXT_KEY = re.compile(r"source|study|wandb\.(project|entity)|env\.(signals|program|sumocfg|\w+_files?)")
_NEVER_SPLIT = re.compile(
    r"out|hydra\.(launcher\.(partition|account|qos|gres|constraint|exclude|container|cache)|sweeper\.storage)"
)
_ITEM = re.compile(r"""(?:\[[^\]]*\]|\{[^}]*\}|(?<![^,])\s*(?:'[^']*'|"[^"]*")|[^,])+""")


@dataclass(frozen=True)
class Interval:
    """A range for a search. It gives integers, both ends included, if its ends are integers."""

    start: float
    end: float
    log: bool

    def draw(self, rng: random.Random) -> float:
        whole = isinstance(self.start, int)
        low, high = self.start, self.end + whole
        value = math.exp(rng.uniform(math.log(low), math.log(high))) if self.log else rng.uniform(low, high)
        return math.floor(value) if whole else self.rounded(value)

    def rounded(self, value: float) -> float:
        """Four digits keep names, labels and the winner's overrides readable."""
        return min(max(float(f"{value:.4g}"), self.start), self.end)


Axis = list[Any] | Interval


def quoted(argument: str) -> str:
    """An override as typed, in a form that Hydra reads as it was meant."""
    key, is_pair, text = argument.partition("=")
    if not re.fullmatch(r"(\+\+?|~)?[\w./@-]+", key) or not (is_pair or key.startswith("~")):
        raise UserError(f"{argument}: expected key=value")
    if not is_pair:
        return key
    if not text:
        raise UserError(f"{key}=: needs a value; null switches a key off")
    is_text = _TEXT_KEY.fullmatch(bare(key))
    if _NEVER_SPLIT.fullmatch(bare(key)) or (is_text and os.path.exists(os.path.expanduser(text))):  # noqa: PTH110, PTH111
        return f"{key}={_as_text(text, nested=False)}"
    if not is_text:
        spelled_out = f"{key}=" + re.sub(r"\blog\(([^()]*)\)", r"tag(log,interval(\1))", text)
        try:
            _parsed(spelled_out)
        except UserError:
            pass  # accents, parentheses or `=`: it is text after all
        else:
            return spelled_out
    return f"{key}=" + ",".join(map(_as_text, _ITEM.findall(text)))


def as_sweep(override: str) -> str:
    """Hydra tries a sweep's fixed keys on the default job, which may lack them. As a choice of one, they wait."""
    key, is_pair, text = override.partition("=")
    if not is_pair or key.startswith(("~", "experiment")) or bare(key).startswith("hydra"):
        return override
    if text.lower() == "null":  # which Hydra's `choice` does not take
        return override
    return override if _parsed(override).is_sweep_override() else f"{key}=choice({text})"


def read_overrides(arguments: Iterable[str]) -> dict[str, Axis]:
    """The values of each key, from overrides as typed."""
    return axes_of(map(quoted, arguments))


def axes_of(overrides: Iterable[str]) -> dict[str, Axis]:
    """The values of each key. A key keeps its prefix (`+`, `++` or `~`); of two equal keys the last counts."""
    return {override.partition("=")[0]: _axis(override) for override in overrides}


def single_values(axes: dict[str, Axis]) -> dict[str, Any]:
    """The overrides of a single run, which sweeps nothing."""
    for key, axis in axes.items():
        if isinstance(axis, Interval) or len(axis) != 1:
            raise UserError(
                f"{key}: has several values. Add -m to sweep over them in train or evaluate, or write a list as [a,b]."
            )
    return {key: axis[0] for key, axis in axes.items() if isinstance(axis, list)}


def combinations(arguments: Sequence[str]) -> list[tuple[str, ...]]:
    """Each combination of a sweep's values, as the overrides of a single job. What is not swept stays as typed."""
    choices: dict[str, list[str]] = {}
    for argument in arguments:
        ((key, axis),) = read_overrides([argument]).items()
        if isinstance(axis, Interval):
            raise UserError(f"{argument}: a range is for a search. List the values, as in {key}=1,2.")
        choices[key] = [argument] if len(axis) == 1 else list(dict.fromkeys(f"{key}={_typed(value)}" for value in axis))
    if math.prod(map(len, choices.values())) > MOST_JOBS:
        raise UserError(f"The sweep has more than the limit of {MOST_JOBS:,} combinations")
    return list(itertools.product(*choices.values()))


def bare(key: str) -> str:
    return key.lstrip("+~")


def _parsed(override: str) -> Override:
    try:
        return OverridesParser.create().parse_overrides([override])[0]
    except HydraException as error:
        raise UserError(f"{override}: {str(error).splitlines()[0]}") from None


def _axis(text: str) -> Axis:
    override = _parsed(text)
    if isinstance(value := override.value(), IntervalSweep):
        interval = Interval(cast(float, value.start), cast(float, value.end), "log" in value.tags)
        if interval.start >= interval.end or (interval.log and interval.start <= 0):
            raise UserError(f"{text}: a range should rise, and a log range should start above 0")
        return interval
    if not override.is_sweep_override():
        return [value]
    values = list(map(_unquoted, itertools.islice(override.sweep_iterator(), MOST_JOBS + 1)))
    if not 0 < len(values) <= MOST_JOBS:
        raise UserError(f"{text}: holds {f'more than the limit of {MOST_JOBS:,}' if values else 'no'} values")
    return values


def _unquoted(value: Any) -> Any:
    match value:
        case QuotedString():
            return value.text
        case list():
            return list(map(_unquoted, value))
        case dict():
            return {key: _unquoted(item) for key, item in value.items()}
    return value


def _typed(value: Any) -> str:
    match value:
        case list():
            return f"[{','.join(map(_typed, value))}]"
        case dict():
            return "{" + ",".join(f"{key}:{_typed(item)}" for key, item in value.items()) + "}"
        case str():
            return value if re.fullmatch(r"[A-Za-z/][\w./-]*", value, re.ASCII) else _as_text(value, nested=False)
    return json.dumps(value)


def _as_text(text: str, *, nested: bool = True) -> str:
    text = text.strip()
    if nested and text.startswith("[") and text.endswith("]"):
        return "[" + ",".join(map(_as_text, _ITEM.findall(text[1:-1]))) + "]"
    if text == "null" or (nested and text.startswith("{")):
        return text
    is_quoted = len(text) > 1 and text[0] == text[-1] and text[0] in "'\""
    return QuotedString(text[1:-1] if is_quoted else text, Quote.single).with_quotes()
