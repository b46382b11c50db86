"""Measures the times in a cycle: yellow, red-amber, the transitions between stages, and the intergreens."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise, takewhile

import numpy as np

from tlcrl.traffic.signals.programs import RED_AMBER, YELLOW, rights, showing
from tlcrl.traffic.signals.stages import Cycle

_LONGEST_PAST_A_BRIEF_STAGE = 15.0  # seconds up to which a gap is an intergreen, though a brief stage lies in it
_LONG_AGO = 3600.0


@dataclass(frozen=True, eq=False)
class Change:
    """The plan's own way from one stage to another, in seconds. The arrays are by link, and NaN for no change."""

    length: float
    lags: np.ndarray  # how long a link keeps its green after the first stage
    leads: np.ndarray  # how long before the second stage a link has its green


def changes(cycle: Cycle) -> Iterator[tuple[str, str, Change]]:
    for first, old in cycle.stages.items():
        for *between, last in _ways_to_a_stage(cycle, (first,)):
            new, between = cycle.stages[last], between[1:]
            seconds = np.array([cycle.phases[node].duration for node in between])
            shown = np.array([cycle.rights[node] for node in between]).reshape(len(between), len(old))
            before, after = rights(old), rights(new)
            lags = seconds @ np.logical_and.accumulate(shown >= before)
            leads = seconds[::-1] @ np.logical_and.accumulate(shown[::-1] >= after)
            lags, leads = np.where(before > after, lags, np.nan), np.where(after > before, leads, np.nan)
            yield old, new, Change(seconds.sum(), lags, leads)


def _ways_to_a_stage(cycle: Cycle, way: tuple[int, ...]) -> Iterator[tuple[int, ...]]:
    for node in cycle.phases[way[-1]].successors:
        if node in cycle.stages:
            yield (*way, node)
        elif node not in way:
            yield from _ways_to_a_stage(cycle, (*way, node))


def gaps(cycle: Cycle) -> tuple[np.ndarray, np.ndarray]:
    """[links, links]: the longest time from the end of one link to the start of another in one transition.

    NaN where there is none. The second table is for links that only gain priority, having been green already.
    """
    size = len(cycle.varies)
    starts, promotions = np.full((size, size), np.nan), np.full((size, size), np.nan)

    def follow(way: tuple[int, ...], ended: np.ndarray, elapsed: float, limit: float) -> None:
        old, new = way[-2:]
        gained, was_stopped = cycle.gains(old, new), cycle.rights[old] == 0
        ended = ended & ~gained
        for table, links in ((starts, gained & was_stopped), (promotions, gained & ~was_stopped)):
            np.fmax(table, elapsed, out=table, where=np.outer(ended, links))
        elapsed += cycle.phases[new].duration
        limit = _LONGEST_PAST_A_BRIEF_STAGE if new in cycle.brief else limit
        if elapsed <= limit and (new not in cycle.stages or new in cycle.brief):
            for node in set(cycle.phases[new].successors) - set(way[1:]):
                follow((*way, node), ended, elapsed, limit)

    for old, phase in cycle.phases.items():
        for new in phase.successors:
            if (ended := cycle.gains(new, old)).any():
                follow((old, new), ended, 0.0, np.inf)
    return starts, promotions


def yellows(cycle: Cycle) -> np.ndarray:
    """[links]: the longest that each shows yellow."""
    return np.max([_run(cycle, node, YELLOW)[0] for node in cycle.phases], axis=0)


def red_ambers(cycle: Cycle) -> np.ndarray:
    """[links]: the longest that each shows red-amber just before its green."""
    runs = (_run(cycle, node, RED_AMBER) for node in cycle.phases)
    return np.max([seconds * opens for seconds, opens in runs], axis=0)


def greens(cycle: Cycle) -> np.ndarray:
    """[links]: the longest that each is green."""
    return np.max([_run(cycle, node, "GgoO")[0] for node in cycle.phases], axis=0)


def _run(cycle: Cycle, start: int, lights: str) -> tuple[np.ndarray, np.ndarray]:
    """By link, for how long from this phase on it shows these lights, and whether it may go after that."""
    lasts, seconds, opens = cycle.varies, np.zeros(len(cycle.varies)), np.zeros(len(cycle.varies), bool)
    for node in cycle.onwards(start):
        still = lasts & showing(cycle.phases[node].state, lights)
        opens |= lasts & ~still & (cycle.rights[node] > 0)
        if not (lasts := still).any():
            break
        seconds += lasts * cycle.phases[node].duration
    return seconds, opens


def reds(cycle: Cycle) -> dict[str, np.ndarray]:
    """For each state, [links]: the least time for which each has been stopped when the state begins."""
    ages = {node: np.where(own > 0, 0, _LONG_AGO) for node, own in cycle.rights.items()}
    for node, phase in 2 * list(cycle.phases.items()):
        seconds = 0 if node in cycle.stages else phase.duration  # a stage may be cut short
        for after in phase.successors:
            np.minimum(ages[after], (ages[node] + seconds) * (cycle.rights[node] == 0), out=ages[after])
    by_state: dict[str, np.ndarray] = {}
    for node, phase in cycle.phases.items():
        by_state[phase.state] = np.minimum(by_state.get(phase.state, np.inf), ages[node])
    return by_state


def pauses(cycle: Cycle) -> tuple[float, float]:
    """The longest time from the end of a yellow to the next green: without red-amber, and with it."""

    def is_pause(step: tuple[int, int]) -> bool:
        return not (step[1] in cycle.stages or cycle.gains(*step).any() or cycle.shows(step[1], YELLOW))

    all_red = whole = 0.0
    for node in cycle.phases:
        if cycle.shows(node, YELLOW):
            pause = [new for _, new in takewhile(is_pause, pairwise(cycle.onwards(node)))]
            if pause and cycle.gains(pause[-1], cycle.after(pause[-1])).any():
                seconds = {each: cycle.phases[each].duration for each in pause}
                all_red = max(all_red, sum(seconds[each] for each in pause if not cycle.shows(each, RED_AMBER)))
                whole = max(whole, sum(seconds.values()))
    return all_red, whole
