"""Turns requests for a green into safe lights: yellow, all-red, minimum green and maximum red. No SUMO needed."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import numpy as np

from tlcrl.traffic.programs import GREEN, YELLOW, right_of_way
from tlcrl.traffic.roads import Signal

Stages = list[tuple[str, int]]  # states, and the ticks for which each is shown


@dataclass(frozen=True)
class Rules:
    """Times in seconds. A tick is one step of the simulator."""

    tick: float
    decision_interval: float
    yellow: float | None  # None takes the signal's own
    all_red: float | None
    min_green: float
    max_red: float | None

    def ticks(self, seconds: float) -> int:
        return math.ceil(round(seconds / self.tick, 6))

    def between(self, signal: Signal, old: str, new: str) -> Stages:
        """What is shown on the way from one state to a green. Nothing, if no link has to give way."""
        program = signal.program
        cleared = "".join(
            "r" if link in signal.crossings and light in GREEN and new[link] not in GREEN else light
            for link, light in enumerate(old)
        )
        stages = [(cleared, self.ticks(program.clearance))] if cleared != old else []
        yellow = "".join(map(_giving_way, cleared, new, strict=False))
        if yellow != cleared or any(light in YELLOW for light in old):
            stages.append((yellow, self.ticks(program.yellow if self.yellow is None else self.yellow)))
        if stages or old not in program.greens:
            red = "".join("r" if light in YELLOW + "u" else light for light in yellow)
            stages.append((red, self.ticks(program.all_red if self.all_red is None else self.all_red)))
        return [(state, ticks) for state, ticks in stages if ticks]


def _giving_way(old: str, new: str) -> str:
    if right_of_way(old) <= right_of_way(new):
        return old
    return "g" if new == "g" else "y"


class Lights:
    """One signal's timing. Times are in ticks."""

    def __init__(self, signal: Signal, rules: Rules) -> None:
        self.signal = signal
        self._rules = rules
        greens = signal.program.greens
        self._stages = [[rules.between(signal, old, new) for new in greens] for old in greens]
        self._min_green = max(rules.ticks(rules.min_green), 1)
        self._max_red = math.inf if rules.max_red is None else rules.max_red / rules.tick
        self._change = max(sum(ticks for _, ticks in stages) for row in self._stages for stages in row)
        interval = rules.ticks(rules.decision_interval)
        self._turn = math.ceil((self._change + self._min_green) / interval) * interval
        self._stopped_in = [
            [
                place
                for place, movement in enumerate(signal.movements)
                if any(movement.rights) and not movement.rights[g]
            ]
            for g in range(len(greens))
        ]
        self._every_green = range(len(greens))

    def take_over(self, now: int, shown: str) -> list[tuple[int, str]]:
        """Start from whatever the network's own program shows. Gives the ticks at which to show each state."""
        greens = self.signal.program.greens
        nearest = max(self._every_green, key=lambda green: sum(map(_kept, shown, greens[green], strict=False)))
        green = greens.index(shown) if shown in greens else nearest
        self._red_since = dict.fromkeys(self._stopped_in[green], now)
        return self._begin(now, green, self._rules.between(self.signal, shown, greens[green]))

    def switch(self, now: int, green: int) -> list[tuple[int, str]]:
        """Gives the ticks at which to show each state."""
        self._red_since = {place: self._red_since.get(place, now) for place in self._stopped_in[green]}
        return self._begin(now, green, self._stages[self.green][green])

    def choices(self, now: int, is_waiting: Callable[[], Sequence[bool]]) -> Collection[int]:
        """The greens that may be chosen now. `is_waiting` tells for each movement whether anyone waits at it."""
        if now < self._free_at:
            return (self.green,)
        if now > self._watch_from:
            waiting = is_waiting()
            oldest = None
            for rank, (place, since) in enumerate(sorted(self._red_since.items(), key=lambda red: red[1])):
                if waiting[place]:
                    oldest = place if oldest is None else oldest
                    if now - since + self._time_to_serve(rank) > self._max_red:
                        return [green for green, right in enumerate(self.signal.movements[oldest].rights) if right]
        return self._every_green

    def _time_to_serve(self, rank: int) -> int:
        """After one more free choice, and a turn for each movement that has been red for longer."""
        return (1 + min(rank, len(self._every_green) - 2)) * self._turn + self._change

    def _begin(self, now: int, green: int, stages: Stages) -> list[tuple[int, str]]:
        schedule = []
        for state, ticks in stages:
            schedule.append((now, state))
            now += ticks
        self.green, self.green_from, self._free_at = green, now, now + self._min_green
        longest_red = min(self._red_since.values(), default=math.inf)
        self._watch_from = longest_red + self._max_red - self._time_to_serve(len(self._red_since))
        return [*schedule, (now, self.signal.program.greens[green])]


def _kept(shown: str, green: str) -> int:
    return (shown in GREEN and green in GREEN) - (shown in YELLOW and green in GREEN)


def legal_table(choices: Sequence[Collection[int]], width: int) -> np.ndarray:
    """bool [n, width]."""
    flags = bytearray(len(choices) * width)
    for index, greens in enumerate(choices):
        for green in greens:
            flags[index * width + green] = 1
    return np.frombuffer(flags, dtype=bool).reshape(len(choices), width)
