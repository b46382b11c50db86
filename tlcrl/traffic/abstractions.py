"""State abstractions: functions from a snapshot to one float32 frame per signal, [n, ...]."""

import functools
from typing import Any, ClassVar, Protocol

import numpy as np

from tlcrl.config.schema import Count, checked
from tlcrl.traffic.roads import Roads
from tlcrl.traffic.signals.programs import YELLOW, right_of_way
from tlcrl.traffic.snapshot import Snapshot


class Abstraction(Protocol):
    """May also set `frames` (how many are stacked), `sparse` (mostly zeros) and `scope = "box"` (sees no further)."""

    @property
    def needs(self) -> tuple[str, ...]: ...

    def observe(self, snapshot: Snapshot) -> np.ndarray: ...


@checked
class Matrix:
    """[n, box, box], north up. A vehicle adds 1 to its cell, and each incoming lane's light adds to its stop line's."""

    frames: Count
    needs: ClassVar = ("Position", "lights")
    scope: ClassVar = "box"
    sparse: ClassVar = True

    def observe(self, snapshot: Snapshot) -> np.ndarray:
        roads = snapshot.roads
        frame = np.zeros((len(roads.signals), roads.box * roads.box), np.float32)
        flat = frame.reshape(-1)
        for signal, state in snapshot["lights"].items():
            np.add.at(flat, *_lights(roads, signal, state))
        np.add.at(flat, _places(roads, *snapshot.cells())[0], np.float32(1))
        return frame.reshape(-1, roads.box, roads.box)


def _places(roads: Roads, inside: np.ndarray, cell: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Indices into the flattened frames of all signals, and the point behind each."""
    signal, point = inside.nonzero()
    return signal * roads.box**2 + cell[inside], point


@functools.lru_cache(maxsize=4096)
def _lights(roads: Roads, signal: str, state: str) -> tuple[np.ndarray, np.ndarray]:
    lines = [line for line in roads.visible_stop_lines if line.signal == signal]
    values = [max(_brightness(state[link]) for link in line.links) for line in lines]
    places, point = _places(roads, *roads.cells(np.array([line.position for line in lines])))
    return places, np.array(values, np.float32)[point]


def _brightness(light: str) -> float:
    return 0.8 if right_of_way(light) else 0.5 if light in YELLOW else 0.2


@checked
class Queue:
    """[n, most lanes]: the vehicles on each incoming lane, moving or not, divided by 10."""

    frames: Count
    needs: ClassVar = ("lane",)

    def observe(self, snapshot: Snapshot) -> np.ndarray:
        roads = snapshot.roads
        return np.divide(roads.per_lane(snapshot["lane"])[roads.incoming_lanes], 10, dtype=np.float32)


@checked
class QueuePhase(Queue):
    """The queues, then a one-hot of the phase: the first green, the yellow after it, the second green and so on."""

    def observe(self, snapshot: Snapshot) -> np.ndarray:
        phase = np.where(snapshot.green_age < 0, 2 * snapshot.previous_green + 1, 2 * snapshot.green)
        return np.concatenate([super().observe(snapshot), _one_hots(2 * snapshot.roads.most_greens)[phase]], axis=1)


@functools.cache
def _one_hots(size: int) -> Any:
    return np.eye(size, dtype=np.float32)
