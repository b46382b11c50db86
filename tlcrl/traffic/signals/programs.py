"""What a network says about a signal: its programs, and the links that they control."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

GREEN = "Gg"
YELLOW = "yY"
RED_AMBER = "u"
DARK = "oO"  # switched off, so traffic goes by the junction's right of way
_RIGHT_OF_WAY = {"G": 2, "O": 2, "g": 1, "o": 1}
_WALKING_SPEED = 1.2  # m/s
_VEHICLE_LENGTH = 6.0
_CLEARING_SPEED = 10.0  # m/s at most, as the last vehicle may be turning


@dataclass(frozen=True)
class Phase:
    state: str  # one letter per link
    duration: float
    min_duration: float = 0.0  # SUMO's minDur, where the program gives one
    max_duration: float = 0.0  # where the program may extend the phase
    successors: tuple[int, ...] = ()  # SUMO's `next`


@dataclass(frozen=True)
class Program:
    id: str
    phases: tuple[Phase, ...]


@dataclass(frozen=True)
class Link:
    """All the connections that share one letter of a state. The default is a letter that controls nothing."""

    name: str = ""
    speed: float = 0.0  # the limit on the approach; 0 if no vehicle uses it
    path: float = 0.0  # metres through the junction
    crossing: float = 0.0  # metres; 0 if nobody walks
    foes: frozenset[int] = frozenset()
    position: tuple[float, float] = (0.0, 0.0)  # of the stop line

    @property
    def exists(self) -> bool:
        return bool(self.speed or self.crossing)

    @property
    def is_crossing(self) -> bool:
        """For walkers alone, so it has no yellow."""
        return bool(self.crossing and not self.speed)

    @property
    def walking_time(self) -> float:
        return math.ceil(self.crossing / _WALKING_SPEED)

    @property
    def usual_yellow(self) -> float:
        """3 s up to 50 km/h, and a second more for each further 10 km/h, up to 6 s."""
        return min(max(math.ceil(round(self.speed * 3.6) / 10) - 2, 3), 6)

    @property
    def clearing_time(self) -> float:
        """Until a vehicle that has just passed the stop line is out of the junction."""
        return math.ceil((self.path + _VEHICLE_LENGTH) / min(self.speed, _CLEARING_SPEED)) if self.speed else 0


def right_of_way(light: str) -> int:
    """0 for stop, 1 for going but giving way, and 2 for going with priority."""
    return _RIGHT_OF_WAY.get(light, 0)


@lru_cache(maxsize=4096)
def rights(state: str) -> np.ndarray:
    """int [links], read-only."""
    return np.frombuffer(bytes(map(right_of_way, state)), np.int8)


@lru_cache(maxsize=4096)
def showing(state: str, lights: str) -> np.ndarray:
    """bool [links], read-only: which show one of these lights."""
    return np.frombuffer(bytes(light in lights for light in state), bool)
