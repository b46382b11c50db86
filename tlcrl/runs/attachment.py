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
from tlcrl.traffic.supervision import Supervised, for_this_network


class Attachment:
    """Controls signals under the timing rules that the policy was trained with."""

    def __init__(
        self,
        api: Any,
        env: Mapping[str, Any],
        signals: Sequence[str] | None,
        abstractions: Sequence[Any],
        agent: Any,
        controller: Callable[..., Controller],
    ) -> None:
        """`controller` is called with the views, actions, layout and roads that are found here."""
        keys = for_this_network(api, {key: env[key] for key in Supervision.__dataclass_fields__ if key in env})
        keys["signals"] = signals or keys["signals"]
        routes = option_files(api, "route-files")
        demand = routes and [*routes, *option_files(api, "additional-files")]
        supervised = Supervised(lambda function, *arguments: function(api, *arguments), Supervision(**keys), demand)
        roads = supervised.roads
        supervised.tell()
        self._abstractions = abstractions
        readers = [*abstractions, *([agent] if getattr(agent, "needs", ()) else [])]
        self._control = Control(roads, supervised.timings, readers, supervised.priority)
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

    def _decide(self, snapshot: Any, legal: np.ndarray) -> None:
        frames, first = observe(self._abstractions, snapshot), self._control.now == 0
        step = Step(frames, legal, snapshot.green, np.zeros(len(legal)), first, snapshot=snapshot)
        self._control.request(self._controller.act(step).tolist())
        self._show()
