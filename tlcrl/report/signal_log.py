"""What the signals showed, from SUMO's own log, and whether that kept the rules."""

import math
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from html import unescape
from itertools import groupby, pairwise
from pathlib import Path
from typing import Any

import numpy as np

from tlcrl.traffic.roads import Signal
from tlcrl.traffic.signals.programs import RED_AMBER, YELLOW, right_of_way
from tlcrl.traffic.signals.timing import Timing

History = list[tuple[float, str]]  # the time at which each state begins, and last the time at which the log ends
Span = tuple[str, float, float]  # a colour, its start and its end
_ENTRY = re.compile(rb'<tlsState time="([^"]*)" id="([^"]*)"[^>]* state="([^"]*)"')
_SLACK = 1e-6


def read_log(path: Path, start: float, tick: float) -> dict[str, History]:
    """From `start` on. It has a line for every signal and step, which an XML parser would take much longer over."""
    histories: dict[bytes, History] = {}
    shown: dict[bytes, bytes] = {}
    time = b"0"
    with path.open("rb") as file:
        while lines := file.readlines(2**22):
            for time, signal, state in _ENTRY.findall(b"".join(lines)):
                if shown.get(signal) != state and float(time) >= start - _SLACK:
                    shown[signal] = state
                    histories.setdefault(signal, []).append((float(time), state.decode()))
    return {unescape(signal.decode()): [*own, (float(time) + tick, "")] for signal, own in histories.items()}


@cache
def colour(light: str) -> str:
    return "green" if right_of_way(light) else "yellow" if light in YELLOW else "amber" if light == RED_AMBER else "red"


def spans(history: History, link: int) -> list[Span]:
    starts = [(shade, next(run)[0]) for shade, run in groupby(history[:-1], lambda row: colour(row[1][link]))]
    return [(shade, start, end) for (shade, start), (_, end) in pairwise([*starts, ("", history[-1][0])])]


def green_shares(signal: Signal, history: History) -> list[float]:
    """By movement."""
    seconds = history[-1][0] - history[0][0]
    greens = (_of_colour(spans(history, movement.links[0]), "green") for movement in signal.movements)
    return [sum(end - start for start, end in each) / seconds for each in greens]


def switches_per_hour(signal: Signal, history: History) -> float:
    stages = [state for state, _ in groupby(state for _, state in history if state in signal.program.greens)]
    return max(len(stages) - 1, 0) * 3600 / (history[-1][0] - history[0][0])


def safety(timing: Timing, history: History, standing: Mapping[int, Mapping[float, float]]) -> dict[str, Any]:
    """`standing` holds by link the times at which a vehicle stood there, and for how long it had."""
    links = timing.plan.links
    shown = {number: spans(history, number) for number, link in enumerate(links) if link.exists}
    greens = {number: _of_colour(own, "green") for number, own in shown.items()}
    first, last, tick = history[0][0], history[-1][0], timing.rules.tick
    intergreens = [
        (gap, timing.intergreen[ending, starting] * tick)
        for ending in shown
        for starting in shown
        if (starting in links[ending].foes or ending in links[starting].foes)
        and not np.isnan(timing.intergreen[ending, starting])
        for gap in _intergreens(greens[ending], greens[starting], first)
    ]
    driven = [own for number, own in shown.items() if not links[number].is_crossing]
    waits = [wait for number in shown for wait in _waits_at_red(greens[number], standing.get(number, {}), first)]
    limit = timing.rules.max_red or math.inf
    return {
        "intergreens": len(intergreens),
        "short_intergreens": sum(gap + _SLACK < needed for gap, needed in intergreens),
        "shortest_intergreen": min((gap for gap, _ in intergreens), default=math.nan),
        "shortest_yellow": min((yellow for own in driven for yellow in _yellows(own, last)), default=math.nan),
        "shortest_green": min(
            (end - start for own in greens.values() for start, end in own if first < start and end < last),
            default=math.nan,
        ),
        "longest_red": max((red for own in greens.values() if own for red in _reds(own, first, last)), default=0.0),
        "longest_wait_at_red": max(waits, default=0.0),
        "over_max_red": sum(wait > limit + _SLACK for wait in waits),
    }


def _of_colour(shown: Sequence[Span], wanted: str) -> list[tuple[float, float]]:
    return [(start, end) for shade, start, end in shown if shade == wanted]


def _intergreens(
    ending: Sequence[tuple[float, float]], starting: Sequence[tuple[float, float]], first: float
) -> Iterator[float]:
    """For each start of a green, the time since the other link's ended. Links that overlap by design give none."""
    starts = [start for start, _ in ending]
    for start, _ in starting:
        if start > first and (place := bisect_right(starts, start)) and ending[place - 1][1] <= start:
            yield start - ending[place - 1][1]


def _yellows(shown: Sequence[Span], last: float) -> Iterator[float]:
    """After each green; 0 where red follows at once."""
    for (before, _, _), (shade, start, end) in pairwise(shown):
        if before == "green" and (end < last or shade != "yellow"):
            yield (end - start) * (shade == "yellow")


def _reds(greens: Sequence[tuple[float, float]], first: float, last: float) -> Iterator[float]:
    edges = [first, *(time for green in greens for time in green), last]
    return (end - start for start, end in zip(edges[::2], edges[1::2], strict=True))


def _waits_at_red(greens: Sequence[tuple[float, float]], standing: Mapping[float, float], first: float) -> list[float]:
    """For each red at which someone was seen to stand, the longest that they had stood during it."""
    starts, longest = [start for start, _ in greens], dict[float, float]()
    for time, stood in standing.items():
        place = bisect_left(starts, time)
        if (red_from := greens[place - 1][1] if place else first) < time:
            longest[red_from] = max(longest.get(red_from, 0.0), min(stood, time - red_from))
    return list(longest.values())
