"""The controlled signals of one running simulation: what they may do, what they show and what they see."""

import functools
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np

from tlcrl.traffic.roads import Roads
from tlcrl.traffic.sensors import Sensors
from tlcrl.traffic.signals import Lights, Rules, legal_table
from tlcrl.traffic.snapshot import Snapshot


class Control:
    """At each decision call `look`, then `request`; call `tick` after each step of the simulator.

    `readers` are the abstractions, rewards and controllers that will use the snapshots.
    """

    def __init__(self, api: Any, roads: Roads, rules: Rules, readers: Iterable[Any]) -> None:
        self._api, self._roads, self._rules = api, roads, rules
        readers = list(readers)
        needs = {name for reader in readers for name in getattr(reader, "needs", ())}
        if rules.max_red is not None:
            needs |= {"Speed", "movement", "pending"}
        in_boxes = rules.max_red is None and all(getattr(r, "scope", "all") == "box" for r in readers)
        self._sensors = Sensors(api, roads, needs, rules.decision_interval, only_in_boxes=in_boxes)
        self._lights = [Lights(signal, rules) for signal in roads.signals]
        self._due: defaultdict[int, list[tuple[str, str]]] = defaultdict(list)
        self._choices: list[Collection[int]] = []
        self.now = 0
        self.switches = 0
        for lights in self._lights:
            self._plan(lights, lights.take_over(0, api.trafficlight.getRedYellowGreenState(lights.signal.id)))
        self._previous = [lights.green for lights in self._lights]
        self._switched = [False] * len(self._lights)
        self._show()

    def look(self) -> tuple[Snapshot, np.ndarray]:
        """The snapshot, and the legal greens as bool [n, most greens]."""
        now, tick = self.now, self._rules.tick
        snapshot = Snapshot(
            self._roads,
            now * tick,
            self._rules.decision_interval,
            np.array([lights.green for lights in self._lights]),
            np.array([(now - lights.green_from) * tick for lights in self._lights]),
            np.array(self._previous),
            np.array(self._switched),
            self._sensors.read(),
        )
        queues: list[Any] = []

        def is_waiting(index: int) -> Sequence[bool]:
            if not queues:
                queues.extend(snapshot.queues().tolist())
            return queues[index]

        self._choices = [lights.choices(now, functools.partial(is_waiting, i)) for i, lights in enumerate(self._lights)]
        return snapshot, legal_table(self._choices, self._roads.most_greens)

    def request(self, greens: Sequence[int]) -> None:
        """An illegal request keeps the current green or, if that has to end, gets the first legal one."""
        for index, (lights, green, choices) in enumerate(zip(self._lights, greens, self._choices, strict=True)):
            if green not in choices:
                green = lights.green if lights.green in choices else next(iter(choices))
            self._switched[index] = green != lights.green
            if self._switched[index]:
                self._switch(index, green)
        self._show()

    def tick(self) -> None:
        self.now += 1
        if self.now in self._due:
            self._show()

    def _switch(self, index: int, green: int) -> None:
        lights = self._lights[index]
        self._previous[index] = lights.green
        self.switches += 1
        self._plan(lights, lights.switch(self.now, green))

    def _plan(self, lights: Lights, schedule: list[tuple[int, str]]) -> None:
        for tick, state in schedule:
            self._due[tick].append((lights.signal.id, state))

    def _show(self) -> None:
        for signal, state in self._due.pop(self.now, ()):
            self._api.trafficlight.setRedYellowGreenState(signal, state)


class Onlooker(Control):
    """Leaves the signals to SUMO's programs, and only keeps track of the greens that these show."""

    def request(self, greens: Sequence[int]) -> None:
        self._switched = [False] * len(self._lights)

    def tick(self) -> None:
        self.now += 1
        for index, lights in enumerate(self._lights):
            shown, greens = (
                self._api.trafficlight.getRedYellowGreenState(lights.signal.id),
                lights.signal.program.greens,
            )
            if shown != greens[lights.green] and shown in greens:
                self._switched[index] = True
                self._switch(index, greens.index(shown))
                lights.green_from = self.now

    def _plan(self, lights: Lights, schedule: list[tuple[int, str]]) -> None:
        pass
