"""Episodes of a scenario in SUMO."""

import contextlib
import copy
import errno
import math
import shutil
import tempfile
import xml.etree.ElementTree as ET
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from tlcrl.errors import UserError
from tlcrl.interface import Step, View
from tlcrl.traffic.abstractions import Abstraction
from tlcrl.traffic.control import Control, Onlooker
from tlcrl.traffic.layout import read_layout
from tlcrl.traffic.locks import Lock, find_locks
from tlcrl.traffic.readings import Readings
from tlcrl.traffic.rewards import Reward
from tlcrl.traffic.scenarios.base import Scenario, Size
from tlcrl.traffic.sensing.installation import Installation
from tlcrl.traffic.simulator import Simulator
from tlcrl.traffic.snapshot import Snapshot
from tlcrl.traffic.supervision import Supervised
from tlcrl.traffic.trips import is_complete, measure_trips, show_warnings

_GRIDLOCK = 900.0  # seconds of complete standstill that end an episode which has no other limit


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
    """`baseline` is a controller that reads the snapshots. If it has `programs`, SUMO runs the signals.

    Abstractions and the baseline see the traffic through `sensors`. The reward and the signals' rules see the truth.

    `step` is `send` and then `receive`. In between, the simulator works in its own process, so a caller can send to
    several environments before it collects their steps.
    """

    def __init__(
        self,
        scenario: Scenario,
        abstractions: Sequence[Abstraction],
        reward: Reward,
        baseline: Any = None,
        least: Size | None = None,
        sensors: Any = None,
        own_reward: bool = False,
    ) -> None:
        """With `least`, its tables are padded to fit junctions of that size.

        With `own_reward`, steps carry the reward's `own()` part if it has one. The measures are of the whole.
        """
        self.gui = False
        self.watch: Callable[[], object] | None = None  # called after each step of SUMO
        self._scenario, self._abstractions, self._reward = scenario, tuple(abstractions), reward
        self._own: Reward | None = reward.own() if own_reward and hasattr(reward, "own") else None
        self._by_movement = any(getattr(abstraction, "by_movement", False) for abstraction in abstractions[:1])
        layout = scenario.layout()
        self._layout = replace(layout, step_length=scenario.step_length or layout.step_length)
        self._open(fresh_process=scenario.needs_fresh_process)
        try:
            self._survey(baseline, least, sensors)
        except BaseException:
            self.close()
            raise
        self._simulator.stop()

    @property
    def api(self) -> Any:
        return self._simulator.api

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """`function(api, *arguments)`, run in SUMO's process. That is quicker than many calls through `api`."""
        return self._simulator.call(function, *arguments)

    def twin(self) -> Self:
        """Another on the same scenario, whose simulator has a process of its own. It closes with this one."""
        twin = copy.copy(self)
        parts = self._abstractions, self._reward, self._own
        twin._abstractions, twin._reward, twin._own = copy.deepcopy(parts)  # they may keep state
        twin._controls = self._new_controls()
        twin._open(fresh_process=True)
        self._twins.append(twin)
        return twin

    def reset(self, seed: int, *, evaluation: bool = False, output: Path | None = None) -> Step:
        self._simulator.stop()
        self._seed, self._output = seed, output
        self._control = self._controls[-1 if evaluation else 0]
        with _explaining_a_full_disk():
            self._simulator.start(self._episode_options(seed, evaluation), gui=self.gui)
        for signal, program in self._chosen_programs.items():
            self.api.trafficlight.setProgram(signal, program)
        if self._scenario.warmup:
            self.api.simulationStep(self._layout.begin + self._scenario.warmup)
        truth, legal = self._take_over()
        self._see = self._installation.start(seed)
        snapshot = self._see(truth)
        self._length = 0
        self._terms: dict[str, np.ndarray] = {}
        self._present: tuple[str, ...] = ()
        frames = observe(self._abstractions, snapshot)
        return Step(frames, legal, snapshot.green, np.zeros(len(legal)), first=True, snapshot=snapshot)

    def step(self, requests: np.ndarray) -> Step:
        self.send(requests)
        return self.receive()

    def send(self, requests: np.ndarray) -> None:
        control = self._control
        control.request(np.asarray(requests).tolist())
        ticks = int(min(control.interval, self._last_tick - control.now))
        if self.watch:
            for _ in range(ticks):
                self._send_ticks(1, read=False)
                self._readings()
                self.watch()
            ticks = 0
        self._send_ticks(ticks, read=True)

    def receive(self) -> Step:
        control, readings = self._control, self._readings()
        truth, legal = control.look(readings)
        reward, parts = self._rewards(truth)
        snapshot = self._see(truth)
        self._length += 1
        open_ended = self._layout.end is None
        terminal = open_ended and readings["is_empty"]
        cut = control.now >= self._last_tick
        truncated = not terminal and (cut or (open_ended and self._is_gridlocked()))
        frames = observe(self._abstractions, snapshot)
        return Step(frames, legal, snapshot.green, reward, False, terminal, truncated, snapshot, parts)

    def finish(self) -> dict[str, float]:
        """It also sets `locks`."""
        pending = set(self.api.simulation.getPendingVehicles())
        self.locks: list[Lock] = self.call(find_locks)
        self._simulator.finish()
        files = {name: self._scratch / f"{name}.xml" for name in ("tripinfo", "statistics", "signals")}
        if not all(is_complete(file) for name, file in files.items() if name != "signals" or self._output):
            raise _full_disk(self._scratch.parent)
        show_warnings(self._simulator.log)
        terms = {f"reward_{name}": float(np.sum(total)) + 0.0 for name, total in self._terms.items()}
        seconds = self._scenario.warmup + self._control.now * self.tick
        trips = measure_trips(files["tripinfo"], files["statistics"], seconds, self.tick, pending)
        if self._output:
            self._output.mkdir(parents=True, exist_ok=True)
            for name, file in files.items():
                shutil.move(file, self._output / f"{name}-{self._seed}.xml")
        return {
            "return": sum(terms.values()),
            "length": self._length,
            **trips,
            "switches": self._control.switches,
            "locks": len(self.locks),
            **terms,
        }

    def leave(self) -> None:
        """Give up the episode that is under way, if any."""
        self._simulator.stop()

    def close(self, *, with_twins: bool = True) -> None:
        for twin in self._twins if with_twins else ():
            twin.close()
        self._simulator.stop()
        self._directory.cleanup()

    def _open(self, *, fresh_process: bool) -> None:
        with _explaining_a_full_disk():
            self._directory = tempfile.TemporaryDirectory(prefix="tlcrl-")
        self._scratch = Path(self._directory.name)
        self._twins: list[TrafficEnvironment] = []
        self._simulator = Simulator(self._scenario.backend, self._scratch / "errors.log", fresh_process=fresh_process)

    def _survey(self, baseline: Any, least: Size | None, sensors: Any) -> None:
        """Loads the network without its routes, and simulates nothing."""
        scenario, layout = self._scenario, self._layout
        with _explaining_a_full_disk():
            self._simulator.start(self._options(layout.additional))
        routes = scenario.fixed_routes()
        supervised = Supervised(self._simulator.call, scenario, routes and (*routes, *layout.additional))
        self.roads, self.timings, self.tick = supervised.roads, supervised.timings, supervised.tick
        if least:
            self.roads = self.roads.widened(least.movements, least.greens, least.lanes)
        self.layout = self._simulator.call(read_layout, self.roads)
        self.actions: Sequence[Sequence[str]] = [signal.program.greens for signal in self.roads.signals]
        self._programs = baseline.programs(self.roads, self.timings) if hasattr(baseline, "programs") else None
        replaced = {program.get("id") for program in self._programs or ()}
        self._chosen_programs = {name: id_ for name, id_ in supervised.programs.items() if id_ and name not in replaced}
        viewers = [*self._abstractions, *([baseline] if getattr(baseline, "needs", ()) else [])]
        self._installation = Installation(sensors, self._simulator.call, self.roads, viewers)
        readers = [*viewers, self._reward, self._own or self._reward, self._installation]
        kind = Control if self._programs is None else Onlooker
        timings = [self.timings, *[supervised.eval_timings] * (supervised.eval_timings is not self.timings)]
        self._new_controls = lambda: [kind(self.roads, each, readers, scenario.priority) for each in timings]
        self._controls = self._new_controls()  # for training, and for evaluation if that differs
        self._control = self._controls[0]
        self.views = views_of(self._abstractions, self._take_over()[0])
        seconds = math.inf if layout.end is None else layout.end - layout.begin - scenario.warmup
        if seconds <= 0:
            raise UserError(f"env.warmup={scenario.warmup}: leaves no time before the scenario ends")
        self._last_tick = seconds if layout.end is None else self.timings[0].rules.ticks(seconds)
        self._last_tick = min(self._last_tick, (scenario.max_steps or math.inf) * self._control.interval)
        supervised.tell()

    def _take_over(self) -> tuple[Snapshot, np.ndarray]:
        self._control.begin(self._simulator.ask("cover", *self._control.coverage))
        self._send_ticks(0, read=True)
        return self._control.look(self._readings())

    def _send_ticks(self, ticks: int, *, read: bool) -> None:
        control = self._control
        if isinstance(control, Onlooker):
            self._simulator.send("follow", range(control.now + 1, control.now + ticks + 1), read)
        else:
            self._simulator.send("advance", control.moves(ticks), read)

    def _readings(self) -> Readings:
        if not isinstance(self._control, Onlooker):
            return self._simulator.receive()
        history, readings = self._simulator.receive()
        for shown in history:
            self._control.see(shown)
        return readings

    def _rewards(self, snapshot: Snapshot) -> tuple[np.ndarray, np.ndarray | None]:
        """By signal and, if the agent sees movements, by movement."""
        reward: Any = 0.0
        terms = self._reward.terms(snapshot)
        for name, term in terms.items():
            self._terms[name] = self._terms.get(name, 0.0) + term
        for term in (self._own.terms(snapshot) if self._own else terms).values():
            if self._by_movement:
                reward = reward + (term if term.ndim == 2 else term[:, None] * self.roads.even_shares)
            else:
                reward = reward + (term if term.ndim == 1 else term.sum(axis=1))
        return (reward.sum(axis=1), reward) if self._by_movement else (reward, None)

    def _is_gridlocked(self) -> bool:
        if self._scenario.max_steps or self._length % math.ceil(_GRIDLOCK / self._control.interval / self.tick):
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
        extras.extend(self._installation.with_failures(self._programs or (), seed))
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
            *self._scenario.options(seed),
            *("--seed", str(seed), "--time-to-teleport", str(self._scenario.teleport or -1)),
            *("--collision.check-junctions", "--collision.action", "warn"),
            *("--tripinfo-output", str(self._scratch / "tripinfo.xml")),
            *("--tripinfo-output.write-unfinished", "--tripinfo-output.write-undeparted"),
            *("--statistic-output", str(self._scratch / "statistics.xml")),
        ]


@contextlib.contextmanager
def _explaining_a_full_disk() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise _full_disk(Path(error.filename).parent if error.filename else Path(tempfile.gettempdir())) from None


def _full_disk(folder: Path) -> UserError:
    return UserError(f"There is no room for SUMO's files in {folder}. Free some, or set TMPDIR to another folder.")
