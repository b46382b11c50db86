"""From a plan and the user's limits, what a signal shows between any two stages, and how long a stage must last."""

import math
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np

from tlcrl.errors import UserError
from tlcrl.traffic.signals.plan import Plan
from tlcrl.traffic.signals.programs import RED_AMBER, YELLOW, right_of_way, rights, showing


@dataclass(frozen=True)
class Rules:
    """One signal's limits, in seconds. A tick is one step of the simulator."""

    tick: float
    decision_interval: float
    yellow: float | None  # None takes the plan's own
    all_red: float | None
    min_green: float
    max_red: float | None
    max_green: float | None = None
    cyclic: bool = False
    max_hold: float = 0.0
    interlock: bool = False
    catch_up: float = 0.0

    def ticks(self, seconds: float) -> int:
        """At least that long."""
        return math.ceil(round(seconds / self.tick, 6))

    def ticks_within(self, seconds: float | None) -> float:
        """At most that long."""
        return math.inf if seconds is None else math.floor(round(seconds / self.tick, 6))


@dataclass(frozen=True, eq=False)
class Transition:
    """Times are in ticks from its beginning."""

    stage: int  # to which it leads
    length: int
    schedule: tuple[tuple[int, str], ...]  # each state that is shown, down to the stage's own
    ends: np.ndarray  # by link, when it loses right of way; NaN if it does not
    starts: np.ndarray  # by link, when it gains right of way


class Timing:
    """Times are in ticks."""

    def __init__(self, signal: str, plan: Plan, rules: Rules) -> None:
        self.signal, self.plan, self.rules = signal, plan, rules
        self.interval = rules.ticks(rules.decision_interval)
        self._has_yellow = plan.yellow > 0
        yellow = plan.yellow if rules.yellow is None else self._has_yellow * rules.yellow
        self.yellow, self.red_amber = self._ticks(yellow), self._ticks(plan.red_amber)
        # What any link leaves to any that starts, whether they conflict or not.
        pause = (plan.all_red if rules.all_red is None else rules.all_red) + plan.get_ready
        self._pause = self.yellow[:, None] + self._ticks(pause)
        red = plan.clearance if rules.all_red is None else np.where(np.isnan(plan.clearance), np.nan, pause)
        self.intergreen = np.maximum(self.yellow[:, None] + self._ticks(red), self._ticks(plan.walkers_clearance))

        stages = range(len(plan.greens))
        self.transitions = {(old, new): self._between(old, new) for old in stages for new in stages if old != new}
        self._holds = {(old, new): self._hold(way) for (old, new), way in self.transitions.items()}
        self._beginnings: dict[str, tuple[Transition, int]] = {}
        self._check_max_green()

    def hold(self, old: int, new: int) -> int:
        """How long the second stage must last."""
        return self._holds[old, new]

    def dwell(self, old: int, new: int) -> int:
        """From a switch to the first decision at which the next may be made."""
        return self.in_decisions(self.transitions[old, new].length + self._holds[old, new])

    def switching(self) -> tuple[float, float]:
        """In seconds, the mean length of a transition, and of the least green that follows it."""
        times = [(way.length, self._holds[pair]) for pair, way in self.transitions.items()]
        return tuple(np.mean(times or [(0, 0)], axis=0) * self.rules.tick)

    def in_decisions(self, ticks: int) -> int:
        return math.ceil(ticks / self.interval) * self.interval

    def take_over(self, shown: str) -> tuple[Transition, int]:
        """From any state of the network's program to a stage before or after it, and how long that must last."""
        if shown not in self._beginnings:
            greens = self.plan.greens
            nearest = sorted(range(len(greens)), key=lambda stage: -_kept(shown, greens[stage]))[:2]
            ways = (self._begin(shown, stage) for stage in ([greens.index(shown)] if shown in greens else nearest))
            self._beginnings[shown] = min(ways, key=lambda way: way[0].length + way[1])
        return self._beginnings[shown]

    def _begin(self, shown: str, stage: int) -> tuple[Transition, int]:
        """The state may have begun just now."""
        size, walk = len(shown), self._ticks(self.plan.walk)
        before, after = rights(shown), rights(self.plan.greens[stage])
        if shown == self.plan.greens[stage]:
            way = Transition(stage, 0, ((0, shown),), np.full(size, np.nan), np.full(size, np.nan))
            holds = [hold for (_, new), hold in self._holds.items() if new == stage]
        else:
            stopped = np.maximum(-self._ticks(-self.plan.states.get(shown, np.zeros(size))), self.yellow)
            cases = [before > after, showing(shown, YELLOW), before == 0]
            ends = np.select(cases, [np.maximum(walk, self._min_green), 0, -stopped], np.nan)
            way, holds = self._arrange(shown, stage, ends, np.where(after > before, 0.0, np.nan), self._pause), []
        return way, int(max(walk[after > 0].max(initial=0) - way.length, self._hold(way), *holds))

    def _ticks(self, seconds: Any) -> Any:
        return np.ceil(np.round(seconds / self.rules.tick, 6))

    @cached_property
    def _min_green(self) -> int:
        return max(self.rules.ticks(self.rules.min_green), 1)

    def _between(self, old: int, new: int) -> Transition:
        """Where the plan has this transition, links end and start in its order."""
        plan = self.plan
        before, after = rights(plan.greens[old]), rights(plan.greens[new])
        if own := plan.changes.get((old, new)):
            lags, leads = own.lags, own.leads
        else:
            lags = np.where(before > after, 0, np.nan)
            leads = np.where(after > before, plan.head_starts(new, after > before), np.nan)

        pause = self._pause
        if own and self.rules.all_red is None:  # links that do not conflict may overlap as they do in the plan
            gap = own.length - lags[:, None] - leads
            longer = (self.yellow - self._ticks(plan.yellow))[:, None] * (gap >= 0)
            pause = np.fmin(pause, self._ticks(gap) + longer)
        ends, leads = (self._ticks(times - np.fmin.reduce(times)) for times in (lags, leads))
        return self._arrange(plan.greens[old], new, ends, leads, pause)

    def _arrange(self, old: str, stage: int, ends: np.ndarray, leads: np.ndarray, pause: np.ndarray) -> Transition:
        new = self.plan.greens[stage]
        before = rights(old)
        red_amber = self.red_amber * (before == 0)
        needed = np.fmax.reduce(np.fmax(self.intergreen, pause) + leads, axis=1)
        if np.isnan(leads).all():
            needed = self.yellow + self.rules.ticks(self.rules.all_red or 0)
        finished = ends + np.fmax(needed, self.yellow)
        # A link that shows yellow, and is green in the stage, shows red in between.
        again = showing(old, YELLOW) * (self.yellow + (red_amber > 0))
        length = int(np.fmax.reduce([*finished, *(leads + again + red_amber), 0]))
        vehicles = self._has_yellow & (before > 0) & ~np.isnan(ends)
        if vehicles.any() and not np.isnan(ends[~self._has_yellow]).all():  # they keep going while walkers clear
            ends = ends + vehicles * (length - finished[vehicles].max())
        starts = length - leads

        lights = list(map(_lights, old, new, strict=True))
        times = np.array([ends, ends + self.yellow, starts - red_amber, starts]).T.tolist()

        def state_at(now: float) -> str:
            letters = (
                own[4 if now >= start else 3 if now >= ready else 2 if now >= red else 1 if now >= end else 0]
                for own, (end, red, ready, start) in zip(lights, times, strict=True)
            )
            return new if now >= length else "".join(letters)

        moments = np.concatenate([[0, length], ends, ends + self.yellow, starts, starts - red_amber])
        schedule: list[tuple[int, str]] = []
        for now in np.unique(moments[(moments >= 0) & (moments <= length)]).tolist():
            state = state_at(now)
            if not schedule or state != schedule[-1][1]:
                schedule.append((int(now), state))
        return Transition(stage, length, tuple(schedule), ends, starts)

    def _hold(self, way: Transition) -> int:
        """Long enough for walkers, and for every intergreen that is still running when a later stage starts."""
        stage = way.stage
        walk = way.starts - way.length + self._ticks(self.plan.walk)
        needs = [self._min_green, self.rules.ticks(self.plan.min_durations[stage]), *walk]
        running = np.fmax.reduce(way.ends[:, None] + self.intergreen, axis=0) - way.length
        is_stopped = rights(self.plan.greens[stage]) == 0
        for (old, _), onward in self.transitions.items():
            if old == stage:
                later = np.where(np.isnan(onward.starts) & is_stopped, onward.length + 1, onward.starts)
                needs.append(np.fmax.reduce(running - later))
        return int(np.fmax.reduce(needs))

    def _check_max_green(self) -> None:
        if self.rules.max_green is None or not self.transitions:
            return
        ways = [(way, self._holds[pair]) for pair, way in self.transitions.items()]
        ways += map(self.take_over, self.plan.states)
        least = max(self.in_decisions(way.length + hold) - way.length for way, hold in ways)
        if least > self.rules.ticks_within(self.rules.max_green):
            raise UserError(
                f"env.max_green={self.rules.max_green:g}: signal {self.signal} cannot end every stage that soon, given "
                f"its minimum greens and the decision interval. The least it can keep is {least * self.rules.tick:g} s."
            )


@cache
def _lights(old: str, new: str) -> str:
    """What one link shows at first, once it has ended, after its yellow, just before it starts, and then."""
    if right_of_way(old):
        ended = new + new if right_of_way(new) else "yr"
    elif old == RED_AMBER:
        ended = old + old if right_of_way(new) else "rr"
    else:
        ended = "yr" if old in YELLOW else old + old
    return f"{old}{ended}{RED_AMBER}{new}"


def _kept(shown: str, stage: str) -> int:
    is_open = rights(stage) > 0
    return int(
        (is_open & ((rights(shown) > 0) | showing(shown, RED_AMBER))).sum() - (is_open & showing(shown, YELLOW)).sum()
    )
