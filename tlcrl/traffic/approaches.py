"""The signals' lanes and turns, in which the field's published methods describe traffic.

With n signals, the axes are L incoming lanes, O outgoing lanes, T turns and G greens, each padded to the most that any
signal has. A turn is a pair of roads.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np


class Approaches:
    """`roads.approaches`. Lanes go clockwise from the north, so that alike junctions give alike rows.

    incoming [n, L], outgoing [n, O]   lane numbers, to index `roads.per_lane` with
    serves [n, L, G]                   the green opens the lane. Links that are never stopped do not count.
    turn_lanes [n, T, L]               the lanes from which a turn is made
    turn_exits [n, T, O]               the lanes of the road that it leads to
    turn_serves [n, T, G]              as `serves`
    signal_of, lengths                 by lane number: the signal that the lane leads to, or -1; metres
    """

    def __init__(self, roads: Any) -> None:
        signals, nothing = roads.signals, len(roads.lanes) + 1
        ways = [_ways(signal) for signal in signals]
        incoming = [_clockwise(signal, roads.stop_lines) for signal in signals]
        outgoing = [_exit_lanes(own, signals) for own in ways]
        turns = [list(dict.fromkeys((_road(start), _road(end)) for start, end, _ in own)) for own in ways]
        self.incoming, self.outgoing = roads.lane_table(incoming), roads.lane_table(outgoing)
        (count, lanes), exits, most_turns = self.incoming.shape, self.outgoing.shape[1], max(map(len, turns))

        self.serves = np.zeros((count, lanes, roads.most_greens), bool)
        self.turn_serves = np.zeros((count, most_turns, roads.most_greens), bool)
        self.turn_lanes = np.zeros((count, most_turns, lanes), bool)
        self.turn_exits = np.zeros((count, most_turns, exits), bool)
        self._spread = np.zeros((count, roads.most_movements, lanes))
        for index, signal in enumerate(signals):
            for start, end, place in ways[index]:
                lane, turn = incoming[index].index(start), turns[index].index((_road(start), _road(end)))
                opens = np.array(signal.movements[place].rights) > 0
                for table in (self.serves[index, lane], self.turn_serves[index, turn]):
                    table[: len(opens)] |= opens & ~opens.all()
                self.turn_lanes[index, turn, lane] = self._spread[index, place, lane] = True
                self.turn_exits[index, turn, : len(outgoing[index])] = [
                    _road(other) == _road(end) for other in outgoing[index]
                ]
        self._spread = _shares(self._spread)
        self._feeds = _shares(self.turn_lanes.transpose(0, 2, 1)) @ _shares(self.turn_exits)  # [n, L, O]

        self.signal_of = np.full(nothing + 1, -1)
        self.signal_of[self.incoming] = np.arange(count)[:, None]
        self.signal_of[nothing] = -1
        self.lengths = np.array([*(roads.lengths[lane] for lane in roads.lanes), math.inf])

    def count(self, snapshot: Any, counted: np.ndarray) -> np.ndarray:
        """[n, L]: the vehicles marked in `counted` that are on each lane or `behind` it. Needs "lane", "movement"."""
        return snapshot.roads.per_lane(snapshot["lane"], counted)[self.incoming] + self.behind(snapshot, counted)

    def behind(self, snapshot: Any, counted: np.ndarray) -> np.ndarray:
        """[n, L]: those in sight that have not reached a short lane yet, spread over the lanes of their movement."""
        upstream = snapshot.roads.per_movement(snapshot["movement"], counted & (self.signal_of[snapshot["lane"]] < 0))
        return np.einsum("nm,nml->nl", upstream, self._spread)

    def queues(self, snapshot: Any) -> tuple[np.ndarray, np.ndarray]:
        """The halted vehicles, incoming [n, L] and outgoing [n, O]. Also needs "Speed"."""
        halted = snapshot.halted()
        return self.count(snapshot, halted), snapshot.roads.per_lane(snapshot["lane"], halted)[self.outgoing]

    def efficient_pressure(self, snapshot: Any) -> np.ndarray:
        """[n, L]: a lane's queue less the mean queue per lane of the roads that it feeds."""
        incoming, outgoing = self.queues(snapshot)
        return incoming - np.einsum("nlo,no->nl", self._feeds, outgoing)

    def demand(self, snapshot: Any) -> np.ndarray:
        """[n, L]: moving vehicles that could reach the line within a decision. Needs "AllowedSpeed" and "distance"."""
        is_near = snapshot["distance"] <= snapshot["AllowedSpeed"] * snapshot.interval
        return self.count(snapshot, is_near & ~snapshot.halted() & (snapshot["movement"] < snapshot.roads.nowhere))

    def open_lanes(self, snapshot: Any) -> np.ndarray:
        """bool [n, L]: those that the current green serves."""
        return self.serves[np.arange(len(self.serves)), :, snapshot.green]


def _ways(signal: Any) -> list[tuple[str, str, int]]:
    """For each connection that vehicles use: its two lanes, and the place of its movement."""
    return [
        (start, end, place)
        for place, movement in enumerate(signal.movements)
        for link in movement.links
        for start, end in signal.connections[link]
        if start in signal.lanes
    ]


def _clockwise(signal: Any, stop_lines: Sequence[Any]) -> list[str]:
    """From the north-west, so that the lanes that come from the north stay together."""
    east, north = (np.array([line.position for line in stop_lines if line.signal == signal.id]) - signal.centre).T
    return [signal.lanes[place] for place in np.argsort((np.arctan2(east, north) + math.pi / 4) % math.tau)]


def _exit_lanes(ways: Sequence[tuple[str, str, int]], signals: Sequence[Any]) -> list[str]:
    """Those that the signal leads to, and those beside them that lead to the next signal. So no pavement counts."""
    reached = {end for _, end, _ in ways}
    exits = list(dict.fromkeys(_road(end) for _, end, _ in ways))
    beside = {lane for signal in signals for lane in signal.lanes if _road(lane) in exits}
    return sorted(reached | beside, key=lambda lane: (exits.index(_road(lane)), lane))


def _road(lane: str) -> str:
    return lane.rpartition("_")[0]


def _shares(table: np.ndarray) -> np.ndarray:
    return table / np.maximum(table.sum(axis=-1, keepdims=True), 1)
