"""Episodes of a scenario in SUMO."""

import math
import shutil
import tempfile
import xml.etree.ElementTree as ET
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tlcrl.errors import UserError
from tlcrl.interface import Step, View
from tlcrl.traffic.abstractions import Abstraction
from tlcrl.traffic.control import Control, Onlooker
from tlcrl.traffic.rewards import Reward
from tlcrl.traffic.roads import Roads
from tlcrl.traffic.scenarios.base import Scenario, Supervision
from tlcrl.traffic.signals import Rules
from tlcrl.traffic.simulator import Simulator
from tlcrl.traffic.snapshot import Snapshot
from tlcrl.traffic.survey import read_roads
from tlcrl.traffic.trips import measure_trips

_GRIDLOCK = 900.0  # seconds of complete standstill that end an episode which has no other limit


def read_scenario(api: Any, scenario: Supervision) -> tuple[Roads, Rules]:
    """The scenario's signals and timing rules in a running simulation."""
    roads = read_roads(api, scenario.signals, box=scenario.box, cell=scenario.cell, sight=scenario.sight)
    tick = api.simulation.getDeltaT()
    rules = Rules(
        tick, scenario.decision_interval, scenario.yellow, scenario.all_red, scenario.min_green, scenario.max_red
    )
    if not math.isclose(rules.ticks(rules.decision_interval) * tick, rules.decision_interval):
        raise UserError(
            f"env.decision_interval={rules.decision_interval:g}: should be a multiple of the step, {tick:g} s"
        )
    return roads, rules


def observe(abstractions: Sequence[Abstraction], snapshot: Snapshot) -> tuple[np.ndarray, ...]:
    frames: list[np.ndarray] = []
    for abstraction in abstractions:
        twin = abstractions.index(abstraction)  # a source often sees what its target sees
        frames.append(frames[twin] if twin < len(frames) else np.asarray(abstraction.observe(snapshot), np.float32))
    return tuple(frames)


def views_of(abstractions: Sequence[Abstraction], snapshot: Snapshot) -> tuple[View, ...]:
    views = []
    for abstraction, frame in zip(abstractions, observe(abstractions, snapshot), strict=True):
        if frame.ndim < 2 or len(frame) != len(snapshot.green):
            raise UserError(f"{type(abstraction).__name__}.observe gave shape {frame.shape}, not [signals, ...]")
        views.append(View(frame.shape[1:], getattr(abstraction, "frames", 1), getattr(abstraction, "sparse", False)))
    return tuple(views)


class TrafficEnvironment:
    """`baseline` is a controller that reads the snapshots. If it has `programs`, SUMO runs the signals."""

    def __init__(
        self, scenario: Scenario, abstractions: Sequence[Abstraction], reward: Reward, baseline: Any = None
    ) -> None:
        self.gui = False
        self.watch: Callable[[], object] | None = None  # called after each step of SUMO
        self._scenario, self._abstractions, self._reward = scenario, tuple(abstractions), reward
        self._readers = [*abstractions, reward, *([baseline] if getattr(baseline, "needs", ()) else [])]
        self._by_movement = any(getattr(abstraction, "by_movement", False) for abstraction in abstractions[:1])
        self._layout = scenario.layout()
        self._directory = tempfile.TemporaryDirectory(prefix="tlcrl-")
        self._scratch = Path(self._directory.name)
        self._simulator = Simulator(scenario.backend, self._scratch / "errors.log")
        try:
            api = self._simulator.start(self._options(self._layout.additional))
            self.roads, self.rules = read_scenario(api, scenario)
            self.views = views_of(abstractions, Control(api, self.roads, self.rules, self._readers).look()[0])
        finally:
            self._simulator.stop()
        self.actions: Sequence[Sequence[str]] = [signal.program.greens for signal in self.roads.signals]
        self._programs = baseline.programs(self.roads, self.rules) if hasattr(baseline, "programs") else None
        self._interval = self.rules.ticks(scenario.decision_interval)
        end = self._layout.end
        self._last_tick = math.inf if end is None else self.rules.ticks(end - self._layout.begin - scenario.warmup)
        if self._last_tick <= 0:
            raise UserError(f"env.warmup={scenario.warmup}: leaves no time before the scenario ends")

    @property
    def api(self) -> Any:
        return self._simulator.api

    def reset(self, seed: int, *, evaluation: bool = False, output: Path | None = None) -> Step:
        self._simulator.stop()
        self._seed, self._output = seed, output
        api = self._simulator.start(self._episode_options(seed, evaluation), gui=self.gui)
        with self._simulator.explaining_errors():
            if self._scenario.warmup:
                api.simulationStep(self._layout.begin + self._scenario.warmup)
            self._control = (Control if self._programs is None else Onlooker)(
                api, self.roads, self.rules, self._readers
            )
            snapshot, legal = self._control.look()
        self._length = 0
        self._terms: dict[str, np.ndarray] = {}
        self._present: tuple[str, ...] = ()
        frames = observe(self._abstractions, snapshot)
        return Step(frames, legal, snapshot.green, np.zeros(len(legal)), first=True, snapshot=snapshot)

    def step(self, requests: np.ndarray) -> Step:
        api, control = self._simulator.api, self._control
        try:
            control.request(np.asarray(requests).tolist())
            for _ in range(int(min(self._interval, self._last_tick - control.now))):
                api.simulationStep()
                control.tick()
                if self.watch:
                    self.watch()
            snapshot, legal = control.look()
        except Exception as error:
            raise self._simulator.explain(error) from None

        reward, parts = self._rewards(snapshot)
        self._length += 1
        open_ended = self._layout.end is None
        terminal = open_ended and not api.simulation.getMinExpectedNumber()
        cut = control.now >= self._last_tick or self._length == self._scenario.max_steps
        truncated = not terminal and (cut or (open_ended and self._is_gridlocked()))
        return Step(
            observe(self._abstractions, snapshot),
            legal,
            snapshot.green,
            reward,
            False,
            terminal,
            truncated,
            snapshot,
            parts,
        )

    def finish(self) -> dict[str, float]:
        self._simulator.stop()
        terms = {f"reward_{name}": float(np.sum(total)) + 0.0 for name, total in self._terms.items()}
        seconds = self._scenario.warmup + self._control.now * self.rules.tick
        trips = measure_trips(self._scratch / "tripinfo.xml", self._scratch / "statistics.xml", seconds)
        if self._output:
            self._output.mkdir(parents=True, exist_ok=True)
            for name in ("tripinfo", "signals", "statistics"):
                shutil.move(self._scratch / f"{name}.xml", self._output / f"{name}-{self._seed}.xml")
        return {
            "return": sum(terms.values()),
            "length": self._length,
            **trips,
            "switches": self._control.switches,
            **terms,
        }

    def close(self) -> None:
        self._simulator.stop()
        self._directory.cleanup()

    def _rewards(self, snapshot: Snapshot) -> tuple[np.ndarray, np.ndarray | None]:
        """By signal and, if the agent sees movements, by movement."""
        reward: Any = 0.0
        for name, term in self._reward.terms(snapshot).items():
            self._terms[name] = self._terms.get(name, 0.0) + term
            if self._by_movement:
                reward = reward + (term if term.ndim == 2 else term[:, None] * self.roads.even_shares)
            else:
                reward = reward + (term if term.ndim == 1 else term.sum(axis=1))
        return (reward.sum(axis=1), reward) if self._by_movement else (reward, None)

    def _is_gridlocked(self) -> bool:
        if self._scenario.max_steps or self._length % math.ceil(_GRIDLOCK / self.rules.decision_interval):
            return False
        before, self._present = self._present, self.api.vehicle.getIDList()
        return before == self._present and any(self.api.vehicle.getWaitingTime(name) >= _GRIDLOCK for name in before)

    def _options(self, additional: Sequence[Path]) -> list[str]:
        layout = self._layout
        options = ["-n", str(layout.net), "-b", str(layout.begin), "--step-length", str(layout.step_length)]
        if additional:
            options += ["-a", ",".join(map(str, additional))]
        return [*options, *layout.options]

    def _episode_options(self, seed: int, evaluation: bool) -> list[str]:
        extras = ET.Element("additional")
        extras.extend(self._programs or ())
        if self._output:
            for signal in self.roads.signals:
                ET.SubElement(extras, "timedEvent", type="SaveTLSStates", source=signal.id, dest="signals.xml")
        additional = list(self._layout.additional)
        if len(extras):
            additional.append(self._scratch / "extras.add.xml")
            ET.ElementTree(extras).write(additional[-1], encoding="utf-8")
        routes = self._scenario.routes(seed, evaluation, self._scratch)
        return [
            *self._options(additional),
            *(("-r", ",".join(map(str, routes))) if routes else ()),
            *(("-e", str(self._layout.end)) if self._layout.end is not None else ()),
            *("--seed", str(seed), "--time-to-teleport", str(self._scenario.teleport or -1)),
            *("--collision.check-junctions", "--collision.action", "warn"),
            *("--tripinfo-output", str(self._scratch / "tripinfo.xml")),
            *("--tripinfo-output.write-unfinished", "--tripinfo-output.write-undeparted"),
            *("--statistic-output", str(self._scratch / "statistics.xml")),
        ]
