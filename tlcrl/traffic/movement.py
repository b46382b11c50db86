"""The `movement` abstraction, which describes any junction in the same terms."""

import functools
from collections import defaultdict
from typing import ClassVar

import numpy as np

from tlcrl.config.schema import Count, checked
from tlcrl.interface import MOVEMENT_COLUMNS, MOVEMENT_FEATURES
from tlcrl.traffic.roads import CAR_LENGTH, Roads
from tlcrl.traffic.snapshot import Snapshot

_BAND_ENDS = np.array([12.0, 30.0, 55.0, 85.0, 130.0])  # metres from the stop line; the last band ends at env.sight
_BANDS = len(_BAND_ENDS) + 1
_VEHICLES = 4.0  # the scales that bring features to about 1
_SPEED = 10.0
_SECONDS = 30.0
_FULL_EXIT = 8.0  # the vehicles that a full exit counts as, whatever its length
_WAIT, _PENDING, _INSIDE, _BLOCKING, _EXIT, _AROUND, _FLOW, _AGE = range(2 * _BANDS, 2 * _BANDS + 8)
_PERMISSIVE, _PROTECTED, _LANES, _TIGHT, _RED_AHEAD = range(_AGE + 1, MOVEMENT_FEATURES)


def squashed(vehicles: np.ndarray) -> np.ndarray:
    """The logarithm keeps a gridlock from throwing the network far out of the range that it knows."""
    return np.log1p(vehicles / _VEHICLES) * 2


@checked
class Movements:
    """[n, most movements, features + 3 * most greens].

    A movement's features: its vehicles and their summed speeds in six bands of distance; the longest wait; those
    waiting to enter the network; those held up inside the junction; those that block a junction; how full its exits
    are; those held up around it; its recent flow; the green's age; its current light; its lanes; how short its exits
    are; and the share of red among the movements that follow them.

    `env.priority` weights the vehicles in the bands and those waiting to enter or cross.

    Then, for each green, a one-hot of its light in that green: stop, permissive or protected.
    """

    frames: Count
    features: ClassVar = MOVEMENT_COLUMNS
    by_movement: ClassVar = True
    needs: ClassVar[tuple[str, ...]] = ("Speed", "WaitingTime", "movement", "distance", "lane", "pending", "flow")

    def observe(self, snapshot: Snapshot) -> np.ndarray:
        roads, movement, speed, lane = snapshot.roads, snapshot["movement"], snapshot["Speed"], snapshot["lane"]
        by_green, signals, exit_scale = _fixed_part(roads, len(self.features))
        frame = by_green[signals, snapshot.green]
        rows = frame.reshape(roads.nowhere, -1)

        band = movement * _BANDS + _BAND_ENDS.searchsorted(snapshot["distance"])
        size = (roads.nowhere + 1) * _BANDS
        rows[:, :_BANDS] = np.bincount(band, snapshot.weights(), size).reshape(-1, _BANDS)[:-1]
        rows[:, _BANDS : 2 * _BANDS] = (
            np.bincount(band, snapshot.weighted(speed), size).reshape(-1, _BANDS)[:-1] / _SPEED
        )
        slowness = np.maximum(1 - speed / (_SPEED / 2), 0)
        rows[:, _INSIDE] = 2 * np.bincount(roads.movement_inside[lane], slowness, roads.nowhere + 1)[:-1]
        rows[:, _EXIT] = roads.per_lane(lane, slowness)[roads.exit_lanes].sum(axis=1) * exit_scale
        frame[..., _BLOCKING] = snapshot.blocking() * _VEHICLES
        bystanders = slowness * (movement == roads.nowhere)
        rows[:, _AROUND] = np.bincount(roads.movement_near[lane], bystanders, roads.nowhere + 1)[:-1]
        frame[..., _PENDING] = snapshot.weighted_pending()
        frame[..., _FLOW] = snapshot["flow"] * _SECONDS
        longest = np.zeros(roads.nowhere + 1)
        np.maximum.at(longest, movement, snapshot["WaitingTime"])
        rows[:, _WAIT] = longest[:-1] * (_VEHICLES / _SECONDS)
        rows[:, :_AGE] = squashed(rows[:, :_AGE])
        frame[..., _AGE] = np.minimum(snapshot.green_age / _SECONDS, 2)[:, None]
        earlier, later, share = _successions(roads)
        if len(later):
            is_red = 1 - rows[later, _PERMISSIVE] - rows[later, _PROTECTED]
            rows[:, _RED_AHEAD] = np.bincount(earlier, is_red * share, roads.nowhere)
        return frame


@functools.lru_cache(maxsize=8)
def _fixed_part(roads: Roads, features: int) -> tuple[np.ndarray, ...]:
    """The frames without traffic [n, most greens, most movements, width], the signals' indices, the exits' scales."""
    count, movements, greens = roads.rights.shape
    frames = np.zeros((count, greens, movements, features + 3 * greens), np.float32)
    current = roads.rights.transpose(0, 2, 1)
    frames[..., _PERMISSIVE], frames[..., _PROTECTED] = current == 1, current == 2
    exit_scale = np.zeros(roads.nowhere)
    for number, movement in roads.movements.items():
        exit_scale[number] = _FULL_EXIT * CAR_LENGTH / max(movement.room, CAR_LENGTH)
        frames[number // movements, :, number % movements, _TIGHT] = min(2 * CAR_LENGTH / movement.room, 1)
        frames[number // movements, :, number % movements, _LANES] = len(movement.incoming) / 2
    frames[..., features:] = (roads.rights[..., None] == np.arange(3)).reshape(count, 1, movements, -1)
    return frames, np.arange(count), exit_scale


@functools.lru_cache(maxsize=8)
def _successions(roads: Roads) -> tuple[np.ndarray, ...]:
    """Each movement and one that starts on its exits, and that one's share among all that do."""
    starting = defaultdict(list)
    for number, movement in roads.movements.items():
        for lane in movement.incoming:
            starting[lane].append(number)
    pairs = {
        (n, later) for n, movement in roads.movements.items() for lane in movement.exits for later in starting[lane]
    }
    earlier, later = np.array(sorted(pairs), dtype=np.intp).reshape(-1, 2).T
    return earlier, later, 1 / np.bincount(earlier)[earlier]
