"""One signal through one episode: which stages may be chosen, and what is shown as a result."""

import math
from collections.abc import Container, Sequence
from typing import Protocol

import numpy as np

from tlcrl.traffic.signals.max_red import Lookahead
from tlcrl.traffic.signals.timing import Timing, Transition

Schedule = list[tuple[int, str]]  # the ticks at which to show each state


class Presence(Protocol):
    """Who is at the signals. Movements are numbered over all signals."""

    @property
    def present(self) -> Container[int]:
        """The movements with anyone on the approach."""

    @property
    def halted(self) -> Container[int]:
        """Those at which someone stands."""


class Lights:
    """Times are in ticks. `green` is the stage that is shown or on its way, and `green_from` when it begins."""

    def __init__(self, timing: Timing, lookahead: Lookahead, first_movement: int) -> None:
        self.signal, self._first = timing.signal, first_movement
        self._timing, self._ahead = timing, lookahead
        self._max_green = timing.rules.ticks_within(timing.rules.max_green) if timing.transitions else math.inf
        self._catch_up = timing.rules.ticks_within(timing.rules.catch_up)
        self._is_bounded = lookahead.limit < math.inf and bool(timing.transitions)
        self._stopped_in = [row.nonzero()[0].tolist() for row in lookahead.stops]
        self._options: dict[int, tuple[tuple[int, ...], float]] = {}
        self._ends = {pair: ends.tolist() for pair, (ends, _) in lookahead.times.items()}

    def take_over(self, now: int, shown: str) -> Schedule:
        """Begin an episode, from whatever the network's own program shows."""
        way, hold = self._timing.take_over(shown)
        self._red_from: dict[int, float] = dict.fromkeys(self._stopped_in[way.stage], now)
        self._empty_at: dict[int, int] = {}  # when nobody was last seen at a red movement
        self._overdue: list[int] = []  # the movements for which the maximum red has forced this stage
        self._forced_at = -1
        return self._begin(now, self._ahead.stages.index(way.stage), way, hold)

    def switch(self, now: int, stage: int) -> Schedule:
        old, red_from = self.green, self._red_from
        ends = self._ends[old, stage]
        self._red_from = {m: red_from[m] if m in red_from else now + ends[m] for m in self._stopped_in[stage]}
        served = red_from.keys() - self._red_from.keys() if now == self._forced_at else ()
        self._overdue = [m for m in served if now - red_from[m] >= self._ahead.limit / 2]
        way, hold = self._timing.transitions[old, stage], self._timing.hold(old, stage)
        return self._begin(now, self._place_of(stage), way, hold)

    def patience(self, now: int, stage: int, presence: Presence) -> int:
        """Before a switch: for how long its green may be held back, without breaking a maximum green or red."""
        timing = self._timing
        most, interval = timing.rules.ticks_within(timing.rules.max_hold), timing.interval
        if timing.hold(self.green, stage) + interval - 1 > self._max_green:
            return 0
        if most and self._is_bounded:
            place = self._place_of(stage)
            oldest = min(self._red_from.values(), default=now)
            if self._ahead.least_spare(self._place, place) - (now - oldest) < most + interval:
                waited = np.zeros(self._ahead.stops.shape[1])
                for movement in self._red_from:
                    if self._first + movement in presence.present:
                        waited[movement] = now - self._waiting_from(movement)
                most = min(most, max(self._ahead.spare(self._place, place, waited), 0) // interval * interval)
        return int(most)

    def postpone(self) -> None:
        """The green that is on its way comes a tick later."""
        self.green_from += 1
        self._free_at += 1
        self._last_stay += 1

    def choices(self, now: int, presence: Presence) -> Sequence[int]:
        """The stages that may be chosen now, in rising order. Call it at every decision."""
        if now < self._free_at:
            return (self.green,)
        must_end = now > self._last_stay
        if now > self._watch_from and (urgent := self._urgent(now, presence, must_end)):
            self._forced_at = -1 if self.green in urgent else now
            return urgent
        return [stage for stage in self._open if stage != self.green] if must_end else self._open

    def is_catching_up(self, now: int, presence: Presence) -> bool:
        """Whether the queue that forced this green still stands. One least green per maximum red would starve it."""
        if self._overdue and now >= self._free_at:
            in_time = now + self._timing.interval - self.green_from <= self._catch_up
            self._overdue = [m for m in self._overdue if in_time and self._first + m in presence.halted]
        return bool(self._overdue)

    def resolve(self, request: int, choices: Sequence[int]) -> int:
        """What is done about a request that is not among the choices."""
        if self._timing.rules.cyclic and request != self.green and 0 <= request < len(self._stopped_in):
            return next((stage for stage in choices if stage != self.green), self.green)  # the way there
        return self.green if self.green in choices else choices[0]

    def _urgent(self, now: int, presence: Presence, must_end: bool) -> list[int] | None:
        """None if nobody has been waiting long enough to matter."""
        present, first, limit = presence.present, self._first, self._ahead.limit
        waiting, is_urgent = {}, False
        for movement, red_from in self._red_from.items():
            if first + movement in present:
                waiting[movement] = red_from
                is_urgent |= now - red_from > limit - self._horizon
            else:
                self._empty_at[movement] = now
        if not is_urgent:
            return None

        # Nobody may wait past the limit. Where that allows, a red with someone at it does not last longer either.
        halted = {m for m in waiting if first + m in presence.halted}
        left = np.full((2, 1, 1, self._ahead.stops.shape[1]), limit)
        for movement, red_from in waiting.items():
            since = self._waiting_from(movement)
            left[:, 0, 0, movement] = limit + since - now, limit + (red_from if movement in halted else since) - now
        places, needs = self._ahead.needs(self._place)
        spare, red_spare = (left - needs).min(axis=3).max(axis=2).tolist()
        stages = {self._ahead.stages[place]: index for index, place in enumerate(places)}
        if must_end and len(stages) > 1:
            stages.pop(self.green, None)
        least = min(max(spare[index] for index in stages.values()), 0)
        safe = [stage for stage, index in sorted(stages.items()) if spare[index] >= least]
        in_time = [stage for stage in safe if red_spare[stages[stage]] >= 0]

        reds = sorted(self._red_from, key=self._red_from.__getitem__)
        ages = [(m, now - waiting[m] + self._ahead.notice(rank)) for rank, m in enumerate(reds) if m in halted]
        if in_time and all(age <= limit for _, age in ages):
            return in_time
        relief = [stage for stage in in_time or safe if ages and not self._ahead.stops[stage, ages[0][0]]]
        return relief or in_time or [max(safe, key=lambda stage: red_spare[stages[stage]])]

    def _waiting_from(self, movement: int) -> float:
        """The earliest that anyone who is there now can have met its red."""
        return max(self._red_from[movement], self._empty_at.get(movement, -math.inf))

    def _place_of(self, next_stage: int) -> int:
        return (self._place + 1) % len(self._ahead.stages) if self._timing.rules.cyclic else next_stage

    def _begin(self, now: int, place: int, way: Transition, hold: int) -> Schedule:
        self._place, self.green, self.green_from = place, way.stage, now + way.length
        self._free_at = self.green_from + hold
        self._last_stay = self.green_from + self._max_green - self._timing.interval
        if place not in self._options:
            self._options[place] = self._options_at(place)
        self._open, self._horizon = self._options[place]
        self._watch_from = min(self._red_from.values(), default=math.inf) + self._ahead.limit - self._horizon
        return [(now + offset, state) for offset, state in way.schedule]

    def _options_at(self, place: int) -> tuple[tuple[int, ...], float]:
        """The stages that are open while nobody waits, and the longest that any of them can put someone off."""
        places, horizon = [place, *self._ahead.successors(place)], 0.0
        if self._is_bounded:
            places, needs = self._ahead.needs(place)
            horizon = max(needs.max(axis=2).min(axis=1).max(), self._ahead.notice(self._ahead.stops.shape[1]))
        return tuple(sorted(self._ahead.stages[each] for each in places)), float(horizon)
