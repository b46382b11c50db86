"""A policy in someone else's TraCI or libsumo loop."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from tlcrl.interface import Controller, Step
from tlcrl.traffic.control import Control
from tlcrl.traffic.environment import observe, views_of
from tlcrl.traffic.junctions import option_files
from tlcrl.traffic.layout import read_layout
from tlcrl.traffic.readings import Reader
from tlcrl.traffic.scenarios.base import Supervision
from tlcrl.traffic.sensing.installation import Installation
from tlcrl.traffic.snapshot import Snapshot
from tlcrl.traffic.supervision import Supervised, for_this_network


class Attachment:
    """Controls signals under the timing rules, and through the sensors, that the policy was trained with."""

    def __init__(
        self,
        api: Any,
        env: Mapping[str, Any],
        signals: Sequence[str] | None,
        abstractions: Sequence[Any],
        agent: Any,
        controller: Callable[..., Controller],
        sensors: Any,
        seed: int,
    ) -> None:
        """`controller` is called with the views, actions, layout and roads that are found here."""
        keys = for_this_network(api, {key: env[key] for key in Supervision.__dataclass_fields__ if key in env})
        keys["signals"] = signals or keys["signals"]
        routes = option_files(api, "route-files")
        demand = routes and [*routes, *option_files(api, "additional-files")]

        def call(function: Callable[..., Any], *arguments: Any) -> Any:
            return function(api, *arguments)

        supervised = Supervised(call, Supervision(**keys), demand)
        roads = supervised.roads
        supervised.tell()
        self._abstractions = abstractions
        readers = [*abstractions, *([agent] if getattr(agent, "needs", ()) else [])]
        installation = Installation(sensors, call, roads, readers)
        self._see = installation.start(seed)
        self._control = Control(roads, supervised.eval_timings, [*readers, installation], supervised.priority)
        self._reader = Reader(api, *self._control.coverage)
        self._control.begin(self._reader.shown())
        self._show()
        snapshot, legal = self._control.look(self._reader.read())
        views, actions = views_of(self._abstractions, snapshot), [signal.program.greens for signal in roads.signals]
        self._controller = controller(views, actions, read_layout(api, roads), roads)
        self._decide(snapshot, legal)

    def step(self) -> None:
        """Call once after each step of the simulation."""
        self._control.now += 1
        self._reader.note_step()
        self._show()
        if self._control.now % self._control.interval == 0:
            self._decide(*self._control.look(self._reader.read()))

    def _show(self) -> None:
        self._reader.advance(self._control.moves(0), read=False)

    def _decide(self, truth: Snapshot, legal: np.ndarray) -> None:
        snapshot = self._see(truth)
        frames, first = observe(self._abstractions, snapshot), self._control.now == 0
        step = Step(frames, legal, snapshot.green, np.zeros(len(legal)), first, snapshot=snapshot)
        self._control.request(self._controller.act(step).tolist())
        self._show()
