"""Episodes on changing networks, which look like one network to a learner."""

import copy
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from tlcrl.errors import UserError
from tlcrl.interface import Layout, Step
from tlcrl.traffic.environment import TrafficEnvironment
from tlcrl.traffic.scenarios.base import Scenario, Size


class Tour:
    """Whatever it does not define is that of the current episode's environment, which `make` builds.

    With `pads`, every step has as many signals as the largest network. The spare ones come last. They see and earn
    nothing and have one legal action, so a learner has nothing to decide or to learn there.
    """

    def __init__(self, scenario: Scenario, make: Callable[..., TrafficEnvironment], *, pads: bool) -> None:
        self._scenario, self._make, self._pads = scenario, make, pads
        self._twins: list[Tour] = []
        self._settings: dict[str, Any] = {}
        self._kept: dict[str, TrafficEnvironment] = {}  # by the scenario's repr, as its mappings have no hash
        if networks := scenario.networks():
            self._size = Size(*np.max([self._size_of(network) for network in networks], axis=0).tolist())
        else:
            self._size = scenario.largest
        first = networks[0] if networks else scenario.episode(0)
        self._place = repr(first)
        self._env = self._kept[self._place] = make(first, least=self._size)
        self._views = self._env.views
        # With all that padding, frames are worth storing as lists of cells.
        self.views = tuple(replace(view, sparse=True) for view in self._views)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._env, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in ("gui", "watch"):
            self._settings[name] = value
        super().__setattr__(name, value)

    @property
    def actions(self) -> list[Any]:
        return [*self._env.actions, *[("",)] * self._spare]

    @property
    def layout(self) -> Layout:
        own, spare = self._env.layout, self._spare
        return Layout(
            (*own.signals, *[""] * spare),
            self._with_one_action(own.legal),
            self._padded(own.movements, -1),
            np.pad(own.feeds, (0, spare)),
            self._padded(own.positions),
        )

    def twin(self) -> Self:
        twin = copy.copy(self)
        twin._twins, twin._env = [], self._env.twin()
        twin._kept = {self._place: twin._env}
        self._twins.append(twin)
        return twin

    def reset(self, seed: int, *, evaluation: bool = False, output: Path | None = None) -> Step:
        if repr(scenario := self._scenario.episode(seed)) != self._place:
            self._move_to(scenario)
        vars(self._env).update(self._settings)
        return self._shown(self._env.reset(seed, evaluation=evaluation, output=output))

    def step(self, requests: np.ndarray) -> Step:
        self.send(requests)
        return self.receive()

    def send(self, requests: np.ndarray) -> None:
        self._env.send(requests[: len(self._env.actions)])

    def receive(self) -> Step:
        return self._shown(self._env.receive())

    def close(self) -> None:
        for twin in self._twins:
            twin.close()
        for env in self._kept.values():
            env.close()

    def _move_to(self, scenario: Scenario) -> None:
        self._env.leave()
        if not self._scenario.networks():  # it will not be seen again
            self._kept.pop(self._place).close(with_twins=False)
        if (place := repr(scenario)) not in self._kept:
            self._kept[place] = self._make(scenario, least=self._size)
        self._place, self._env = place, self._kept[place]
        if self._env.views != self._views:
            raise UserError(
                f"abstraction: its frames have the shape {self._views[0].shape} on one network and "
                f"{self._env.views[0].shape} on another. abstraction=movement fits them all."
            )

    def _size_of(self, network: Scenario) -> Size:
        env = self._make(network)
        env.close()
        return Size(len(env.actions), env.roads.most_movements, env.roads.most_greens, env.roads.most_lanes)

    @property
    def _spare(self) -> int:
        return (self._size.signals - len(self._env.actions)) * self._pads

    def _shown(self, step: Step) -> Step:
        if self._spare:
            step.frames, step.legal = tuple(map(self._padded, step.frames)), self._with_one_action(step.legal)
            step.executed, step.reward = self._padded(step.executed), self._padded(step.reward)
            step.parts = None if step.parts is None else self._padded(step.parts)
        return step

    def _padded(self, array: np.ndarray, value: int = 0) -> np.ndarray:
        return np.concatenate([array, np.full((self._spare, *array.shape[1:]), value, array.dtype)])

    def _with_one_action(self, legal: np.ndarray) -> np.ndarray:
        padded = self._padded(legal)
        padded[len(legal) :, 0] = True
        return padded
