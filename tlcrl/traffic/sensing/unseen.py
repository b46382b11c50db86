"""How many vehicles queue unseen, judging by the connected ones and the lights alone."""

import numpy as np

from tlcrl.traffic.sensing.lanes import SPACING, Lanes
from tlcrl.traffic.sensing.perfect import Fields
from tlcrl.traffic.snapshot import HALTING, Snapshot

_DISCHARGE = 0.5  # vehicles per second of green and lane
_MEMORY = 1800.0  # seconds over which a movement's connected vehicles are counted
_SETTLING = 200.0  # seconds of counting that the mean of all movements is worth
_QUIET = 0.02  # vehicles per second, taken for that mean until something has been counted


class UnseenQueues:
    """For one episode. A queue grows at its movement's rate, and drains in its green.

    A connected vehicle that stands corrects it: its place tells how many are ahead, and its wait how many have joined.
    """

    def __init__(self, share: float, lanes: Lanes) -> None:
        self._share, self._is_driven = share, ~lanes.for_walkers
        self._counted = self._queues = np.zeros(lanes.for_walkers.shape)
        self._seconds = 0.0

    def after(self, moment: Snapshot, sensed: Fields) -> np.ndarray:
        """[n, most movements]. Of `moment`, only the signals' own state is read."""
        roads, interval = moment.roads, moment.interval
        rate, signals = self._unseen_rate(sensed["passed"], interval), np.arange(len(roads.signals))
        is_open, was_open = (roads.rights[signals, :, green] > 0 for green in (moment.green, moment.previous_green))
        green = is_open * np.where(was_open, interval, moment.green_age.clip(0, interval)[:, None])
        lanes = np.zeros(roads.nowhere)
        lanes[list(roads.movements)] = [len(movement.incoming) for movement in roads.movements.values()]
        queues = np.maximum(self._queues + rate * interval - green * _DISCHARGE * lanes.reshape(green.shape), 0).ravel()

        standing = ((sensed["Speed"] < HALTING) & (sensed["movement"] < roads.nowhere)).nonzero()[0]
        seen = np.bincount(sensed["movement"][standing], minlength=roads.nowhere)
        for row in standing[sensed["distance"][standing].argsort()]:  # the last of each queue has the last word
            movement = sensed["movement"][row]
            ahead = sensed["distance"][row] // SPACING * lanes[movement] - (seen[movement] - 1)
            queues[movement] = max(ahead, 0) + rate.flat[movement] * sensed["WaitingTime"][row]
        self._queues = queues.reshape(green.shape) * self._is_driven
        return self._queues

    def _unseen_rate(self, passed: np.ndarray, interval: float) -> np.ndarray:
        fading = 1 - min(interval / _MEMORY, 1)
        self._counted, self._seconds = self._counted * fading + passed / self._share, self._seconds * fading + interval
        usual = (self._counted[self._is_driven].mean() + _QUIET * _SETTLING) / (self._seconds + _SETTLING)
        return (self._counted + usual * _SETTLING) / (self._seconds + _SETTLING) * (1 - self._share)
