"""Keeps two close junctions from locking each other.

At each end of a short street, a turn gives way to the traffic that enters the street there. If the queues behind both
turns reach back into the other junction, each stands in the way of the other turn, and no light can free them. So while
both queues are about to outgrow the street, no stage may let more traffic in.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from tlcrl.traffic.roads import CAR_LENGTH, Roads
from tlcrl.traffic.snapshot import Snapshot

NEEDS = ("Speed", "lane", "movement", "distance", "following")
_SHORT = 45.0  # metres of street
_QUEUE, _SECONDS = 30.0, 7.0  # vehicles within so many metres, and so many seconds more, may enter during a least green


@dataclass(frozen=True)
class _Way:
    """One direction of a short street."""

    entry: int  # the movement that leads into it
    turn: int  # the one that gives way at its end
    in_lane: tuple[int, ...]  # that one, and those that cannot pass its queue
    room: int  # vehicles


class Interlock:
    """Movements are numbered as in `roads`."""

    def __init__(self, roads: Roads) -> None:
        self._roads = roads
        is_open = roads.rights.reshape(roads.nowhere, -1) > 0
        self._is_open = [*is_open.tolist(), [True] * roads.most_greens]  # by movement, or nowhere, and stage
        ways = {(way.entry, way.turn): way for way in self._ways()}
        yields_to = defaultdict(list)
        for turn, entry in roads.giving_way.T.tolist():
            yields_to[turn].append(entry)
        # By signal, each way that begins there and the way back. Holding the first is of use only if the turn at
        # the end of the second can go meanwhile.
        self.pairs: dict[int, list[tuple[_Way, _Way]]] = defaultdict(list)
        for out in ways.values():
            for back in ways.values():
                faces = back.entry in yields_to[out.turn] and out.entry in yields_to[back.turn]
                if faces and (is_open[back.turn] & ~is_open[out.entry]).any():
                    self.pairs[out.entry // roads.most_movements].append((out, back))
        watched = [turn for pairs in self.pairs.values() for pair in pairs for way in pair for turn in way.in_lane]
        self._is_watched = np.isin(np.arange(roads.nowhere + 1), watched)

    def look(self, snapshot: Snapshot) -> None:
        roads, size = self._roads, self._roads.nowhere + 1
        movement, following = snapshot["movement"], snapshot["following"]
        inside = roads.movement_inside[snapshot["lane"]]
        self._there = (np.bincount(movement, None, size) + np.bincount(inside, None, size)).tolist()
        is_soon = self._is_watched[following] & (snapshot["distance"] < _QUEUE + _SECONDS * snapshot["Speed"])
        self._coming = defaultdict(list)  # by movement, the one before it for each vehicle that is about to enter
        for before, turn in zip(movement[is_soon].tolist(), following[is_soon].tolist(), strict=True):
            self._coming[turn].append(before)

    def allowed(self, signal: int, choices: Sequence[int], greens: Sequence[int]) -> Sequence[int]:
        """Those of the `choices` that are safe while the other signals show `greens`; or all, if none is."""

        def is_unsafe(stage: int, out: _Way, back: _Way) -> bool:
            other = back.entry // self._roads.most_movements
            entering = self._entering(out, stage)
            return (
                (bool(entering) or self._is_open[out.entry][stage])
                and self._overflows(out, entering)
                and self._overflows(back, self._entering(back, stage if other == signal else greens[other]))
            )

        return [
            stage for stage in choices if not any(is_unsafe(stage, *pair) for pair in self.pairs[signal])
        ] or choices

    def _entering(self, way: _Way, stage: int) -> list[int]:
        """For each vehicle that this stage would let into the way's lanes, from any arm, the movement that it wants."""
        return [turn for turn in way.in_lane for before in self._coming[turn] if self._is_open[before][stage]]

    def _overflows(self, way: _Way, entering: list[int]) -> bool:
        has_turner = self._there[way.turn] or way.turn in entering
        return bool(has_turner) and sum(self._there[turn] for turn in way.in_lane) + len(entering) > way.room

    def _ways(self) -> Iterator[_Way]:
        roads = self._roads
        turns, entries = (sorted(set(each)) for each in roads.giving_way.tolist())
        turns_on = defaultdict(list)
        for turn in turns:
            turns_on[roads.movements[turn].turns[0][0]].append(turn)
        for entry in entries:
            for edge in sorted({lane.rpartition("_")[0] for lane in roads.movements[entry].exits}):
                for turn in turns_on[edge]:
                    start, end = (max(roads.links_of(number), key=lambda link: link.path) for number in (entry, turn))
                    if (length := math.dist(start.position, end.position) - start.path) < _SHORT:
                        lanes, first = set(roads.movements[turn].incoming), turn - turn % roads.most_movements
                        own = enumerate(roads.signals[turn // roads.most_movements].movements, first)
                        in_lane = tuple(number for number, each in own if lanes.issuperset(each.incoming))
                        yield _Way(entry, turn, in_lane, max(int(length / CAR_LENGTH), 1) * len(lanes))
