"""Applies the `env.*` keys to a network: which signals, which of their programs, and under which limits."""

import logging
import math
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from tlcrl.errors import UserError
from tlcrl.traffic.roads import Roads
from tlcrl.traffic.scenarios.base import Supervision
from tlcrl.traffic.signals.timing import Rules, Timing
from tlcrl.traffic.survey import read_programs, read_roads, some

# For signals that a mapping does not name, unless it has a `default`. These are the values of conf/env/_traffic.yaml.
UNNAMED = {
    "yellow": None, "all_red": None, "min_green": 7, "max_red": 120, "max_green": None, "max_hold": 15,
    "catch_up": 30, "interlock": True, "order": "free",
}  # fmt: skip
_MOST_NOTES = 10


class Supervised:
    """`call(function, *arguments)` gives `function(api, *arguments)` of a running simulation."""

    def __init__(self, call: Callable[..., Any], keys: Supervision, demand: Sequence[Path]) -> None:
        known, self.tick = call(read_programs), call(_step_length)
        self.priority = keys.priority
        self.programs = _programs(keys.program, known)
        self.roads: Roads = call(read_roads, keys.signals, self.programs, demand, keys.box, keys.cell, keys.sight)
        limits = {key: _by_signal(key, getattr(keys, key), known, default) for key, default in UNNAMED.items()}
        self.timings = self.eval_timings = self._timings(limits, "decision_interval", keys.decision_interval)
        if keys.eval_decision_interval:
            self.eval_timings = self._timings(limits, "eval_decision_interval", keys.eval_decision_interval)

    def _timings(self, limits: Mapping[str, Mapping[str, Any]], key: str, interval: float) -> list[Timing]:
        timings = []
        for signal in self.roads.signals:
            own = {name: values[signal.id] for name, values in limits.items()}
            rules = Rules(self.tick, interval, cyclic=own.pop("order") == "cyclic", **own)
            if not math.isclose(rules.ticks(interval) * self.tick, interval):
                raise UserError(f"env.{key}={interval:g}: should be a multiple of the step, {self.tick:g} s")
            timings.append(Timing(signal.id, signal.program, rules))
        return timings

    def tell(self) -> None:
        """Say what was decided about the signals' programs."""
        notes = [f"Signal {signal.id}: {note}" for signal in self.roads.signals for note in signal.program.notes]
        notes.sort(key=lambda note: "env.program" in note)  # what was changed comes first
        if len(notes) > _MOST_NOTES:
            notes[_MOST_NOTES:] = [f"`tlcrl scenario` shows {len(notes) - _MOST_NOTES} more such notes"]
        for note in notes:
            _say_once(note)


@cache
def _say_once(note: str) -> None:
    logging.getLogger(__name__).warning("%s.", note)


def for_this_network(api: Any, keys: Mapping[str, Any]) -> dict[str, Any]:
    """A stored run's keys, without the signals and programs of another network."""
    known, kept = read_programs(api), dict(keys)
    for key, value in keys.items():
        if isinstance(value, Mapping) and key != "priority":
            kept[key] = {name: own for name, own in value.items() if name == "default" or _find(str(name), known)}
    if isinstance(program := kept.get("program"), str) and not any(_find(program, own) for own in known.values()):
        kept["program"] = None
    return kept


def _step_length(api: Any) -> float:
    return api.simulation.getDeltaT()


def _by_signal(key: str, value: Any, signals: Collection[str], default: Any) -> dict[str, Any]:
    if not isinstance(value, Mapping):
        return dict.fromkeys(signals, value)
    values = dict.fromkeys(signals, value.get("default", default))
    for name, own in value.items():
        if signal := _find(name, signals):
            values[signal] = own
        elif name != "default":
            raise UserError(f"env.{key}: {name} is not a road signal of this network. It has {some(signals)}")
    return values


def _find(name: str, names: Collection[str]) -> str | None:
    """Hydra and YAML read an id such as 12_34 or 007 as a number, so one that matches only as a number will do."""
    if name in names:
        return name
    alike = [each for each in names if _as_number(each) == name]
    return alike[0] if len(alike) == 1 else None


def _as_number(name: str) -> str | None:
    for kind in (int, float):
        try:
            return str(kind(name))
        except ValueError:
            continue
    return None


def _programs(chosen: Any, known: Mapping[str, Sequence[str]]) -> dict[str, str | None]:
    """One id is for all the signals that have a program of that name."""
    wanted = _by_signal("program", chosen, known, None)
    found = {signal: program and _find(program, known[signal]) for signal, program in wanted.items()}
    for name, program in chosen.items() if isinstance(chosen, Mapping) else [("default", chosen)]:
        signals = [signal] if (signal := _find(name, known)) else list(known)
        if program is not None and not any(_find(program, known[signal]) for signal in signals):
            owner = f"signal {signals[0]} has" if len(signals) == 1 else "the signals have"
            there = some(dict.fromkeys(repr(each) for signal in signals for each in known[signal]))
            raise UserError(f"env.program: there is no program '{program}'; {owner} {there}")
    return found
