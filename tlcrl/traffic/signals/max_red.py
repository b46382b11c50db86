"""Plans ahead so that the maximum red is a bound.

A *round* is a fixed cycle of stages that serves every movement, each for the least time. A choice is safe if the
signal could join its round afterwards and still serve everyone in time, even someone who arrives right now. Following
the round is then always a safe choice, so there always is one.

A *place* is a stage or, under cyclic order, a position in the plan's cycle. Times are in ticks.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations, islice, permutations

import numpy as np

from tlcrl.traffic.signals.programs import rights
from tlcrl.traffic.signals.timing import Timing, Transition

_MOST_ROUNDS = 2000  # to try, where the plan's own order is not quick enough
Round = tuple[int, ...]


def _by_movement(way: Transition, movements: Sequence[Sequence[int]]) -> tuple[np.ndarray, np.ndarray]:
    links, firsts = np.concatenate(movements), np.cumsum([0, *map(len, movements[:-1])])
    ends, starts = np.fmax(way.ends[links], 0), np.fmax(way.starts[links], 0)
    return np.minimum.reduceat(ends, firsts), np.maximum.reduceat(starts, firsts)


class Lookahead:
    """`movements` are groups of links that have the same right of way in every stage."""

    def __init__(self, timing: Timing, movements: Sequence[Sequence[int]]) -> None:
        self._timing, self._movements = timing, movements
        plan, rules = timing.plan, timing.rules
        self.limit = rules.ticks_within(rules.max_red)
        self.stages = plan.order if rules.cyclic else tuple(range(len(plan.greens)))  # by place
        serves = np.array([rights(state)[[links[0] for links in movements]] > 0 for state in plan.greens])
        self.stops = ~serves & serves.any(axis=0)  # bool [stages, movements]
        # By pair of stages, and then by movement: when its first link ends, and when its last link starts.
        self.times = {pair: _by_movement(way, movements) for pair, way in timing.transitions.items()}
        self._longest_turn = max((timing.dwell(*pair) for pair in timing.transitions), default=0)
        self._longest_change = max((way.length for way in timing.transitions.values()), default=0)
        self._needs: dict[int, tuple[list[int], np.ndarray]] = {}
        self._longest: dict[tuple[int, int], np.ndarray] = {}  # by switch and way to join, of the reds that follow
        self._least_spare: dict[tuple[int, int], float] = {}
        self.least = 0.0  # the shortest maximum red that can be kept; worked out only as far as the limit needs
        if rules.max_red is not None and len(self.stages) > 1:
            self.least, self._round = self._choose_round(self.limit)
            self._joins = [self._ways_to_join(place, self._round) for place in range(len(self.stages))]

    def shortest_possible(self) -> float:
        """The least maximum red that can be kept."""
        return self._choose_round(0)[0]

    def notice(self, older_reds: int) -> float:
        """How long before the limit a red with someone standing at it is due, so that queues are not kept to the last.

        That leaves time for one more free choice and a turn for each older red, but is at most half the limit.
        """
        turns = 1 + min(older_reds, len(self.stops) - 2)
        return min(turns * self._longest_turn + self._longest_change, self.limit / 2)

    def successors(self, place: int) -> list[int]:
        if self._timing.rules.cyclic:
            return [(place + 1) % len(self.stages)] * (len(self.stages) > 1)
        return [other for other in range(len(self.stages)) if other != place]

    def needs(self, place: int) -> tuple[list[int], np.ndarray]:
        """The places that can ever be chosen here, this one for staying, and [those, ways to join, movements].

        That is the time until each movement that is stopped now gets its green, and infinite for an unusable way.
        """
        if place not in self._needs:
            stage, (first, longest) = self.stages[place], self._joins[place]
            table = {place: np.where((longest <= self.limit)[:, None], first + self._timing.interval, np.inf)}
            for other in self.successors(place):
                new, (first, longest) = self.stages[other], self._joins[other]
                (ends, starts), dwell = self.times[stage, new], self._timing.dwell(stage, new)
                waits = np.where(self.stops[new], first + dwell, starts)
                reds = np.where(self.stops[new] & ~self.stops[stage], waits - ends, 0)
                longest = self._longest[place, other] = np.maximum(longest, reds.max(axis=1))
                waits = np.where(self.stops[stage], waits, -np.inf)
                table[other] = np.where((longest <= self.limit)[:, None], waits, np.inf)
            usable = sorted(other for other, waits in table.items() if waits.max(axis=1).min() <= self.limit)
            self._needs[place] = usable, np.array([table[other] for other in usable])
        return self._needs[place]

    def spare(self, place: int, other: int, waited: np.ndarray) -> float:
        """How much longer a switch could take, if people have `waited` so long at each movement."""
        places, needs = self.needs(place)
        worst = np.maximum((needs[places.index(other)] + waited).max(axis=1), self._longest[place, other])
        return self.limit - worst.min()

    def least_spare(self, place: int, other: int) -> float:
        """The same if nobody has waited."""
        if (place, other) not in self._least_spare:
            self._least_spare[place, other] = self.spare(place, other, np.zeros(len(self._movements)))
        return self._least_spare[place, other]

    def _ways_to_join(self, place: int, cycle: Round) -> tuple[np.ndarray, np.ndarray]:
        """For each point of the round: [movements] the time until its green, and the longest red that begins later."""
        first, longest = np.full((len(cycle), len(self._movements)), -np.inf), np.full(len(cycle), np.inf)
        for point, target in enumerate(cycle):
            if target in self.successors(place):
                first[point], longest[point] = self._follow((place, *cycle[point:], *cycle, *cycle[:point]))
        return first, longest

    def _follow(self, places: Sequence[int]) -> tuple[np.ndarray, float]:
        first, since = np.full(len(self._movements), -np.inf), np.full(len(self._movements), np.nan)
        now, longest, old = 0, 0.0, self.stages[places[0]]
        for place in places[1:]:
            new = self.stages[place]
            ends, starts = self.times[old, new]
            served = self.stops[old] & ~self.stops[new]
            np.copyto(first, now + starts, where=served & np.isnan(since))
            longest = np.fmax.reduce((now + starts - since)[served], initial=longest)
            np.copyto(since, now + ends, where=self.stops[new] & ~self.stops[old])
            now, old = now + self._timing.dwell(old, new), new
        return first, longest

    def _choose_round(self, enough: float) -> tuple[float, Round]:
        best: tuple[float, Round] = (math.inf, ())
        beginnings = [self._timing.take_over(state) for state in self._timing.plan.states]
        for cycle in islice(self._rounds(), _MOST_ROUNDS):
            if self._lap(cycle) < best[0]:
                best = min(best, (max(self._lap(cycle), self._first_lap(cycle, beginnings)), cycle))
                if best[0] <= enough:
                    break
        return best

    def _lap(self, cycle: Round) -> float:
        """The longest red in going round."""
        return self._follow((*cycle, *cycle, cycle[0]))[1]

    def _first_lap(self, cycle: Round, beginnings: Sequence[tuple[Transition, int]]) -> float:
        """The same after taking over from the network's program, at its worst moment."""
        worst = 0.0
        joins = {stage: self._ways_to_join(self.stages.index(stage), cycle) for stage in set(self.stages)}
        for way, hold in beginnings:
            first, longest = joins[way.stage]
            waits = first.max(axis=1) + self._timing.in_decisions(way.length + hold)
            worst = max(worst, way.length, np.maximum(waits, longest).min())
        return worst

    def _rounds(self) -> Iterator[Round]:
        """The plan's order without the stages that are not needed, and then other orders, fewest stages first."""
        places = tuple(range(len(self.stages)))
        if self._timing.rules.cyclic:
            yield places
            return

        def serves_all(some: Sequence[int]) -> bool:
            return len(some) > 1 and not self.stops[list(some)].all(axis=0).any()

        needed = places
        for place in sorted(places, key=lambda place: -self.stops[place].sum()):
            if serves_all(fewer := tuple(other for other in needed if other != place)):
                needed = fewer
        yield needed
        for size in range(2, len(places) + 1):
            for head, *rest in filter(serves_all, combinations(places, size)):
                yield from ((head, *order) for order in permutations(rest))
