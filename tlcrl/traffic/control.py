"""The controlled signals of a simulation: what they may do, what they show and what they see."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from tlcrl.errors import UserError
from tlcrl.traffic.clearing import Gate, gate_of
from tlcrl.traffic.fields import Unpacker
from tlcrl.traffic.interlock import NEEDS, Interlock
from tlcrl.traffic.readings import Changes, Readings
from tlcrl.traffic.roads import Roads
from tlcrl.traffic.signals.lights import Lights, Schedule
from tlcrl.traffic.signals.max_red import Lookahead
from tlcrl.traffic.signals.timing import Timing
from tlcrl.traffic.snapshot import HALTING, Snapshot


class _Presence:
    """Worked out only if some red has lasted long."""

    def __init__(self, snapshot: Snapshot, readings: Readings) -> None:
        self._snapshot, self._readings = snapshot, readings

    @cached_property
    def present(self) -> set[int]:
        return self._with_those_off_the_road(self._snapshot["movement"])

    @cached_property
    def halted(self) -> set[int]:
        return self._with_those_off_the_road(self._snapshot["movement"][self._snapshot["Speed"] < HALTING])

    def _with_those_off_the_road(self, movements: np.ndarray) -> set[int]:
        return {*movements.tolist(), *self._readings["pending"], *self._readings.get("called", ())}


class Control:
    """Call `begin` for each episode. At each decision call `look`, then `request`, and have SUMO make the `moves`.

    `readers` are the abstractions, rewards and controllers that will use the snapshots. `coverage` holds the arguments
    of the Reader that serves them.
    """

    def __init__(
        self, roads: Roads, timings: Sequence[Timing], readers: Iterable[Any], priority: Mapping[str, float] | None
    ) -> None:
        self._roads, self._rules, readers = roads, timings[0].rules, list(readers)
        self.interval = timings[0].interval
        self._needs = {name for reader in readers for name in getattr(reader, "needs", ())}
        if has_max_red := any(timing.rules.max_red is not None for timing in timings):
            self._needs |= {"Speed", "movement", "pending"}
        self._interlock = Interlock(roads)
        self._interlocked = [index for index in self._interlock.pairs if self._is_interlocked(timings[index])]
        self._needs.update(NEEDS if self._interlocked else ())
        is_box_enough = all(getattr(reader, "scope", "all") == "box" for reader in readers)
        in_boxes = is_box_enough and not has_max_red and not self._interlocked
        self._needs |= {"weight"} if priority else set()
        self.coverage = roads, sorted(self._needs), in_boxes, priority or {}
        self._switching = np.array([timing.switching() for timing in timings])
        pairs = list(zip(roads.signals, timings, strict=True))
        lookaheads = [Lookahead(timing, [m.links for m in signal.movements]) for signal, timing in pairs]
        self._check_max_red(timings, lookaheads)
        self._lights = [Lights(timing, lookaheads[i], i * roads.most_movements) for i, timing in enumerate(timings)]
        self._by_signal = {lights.signal: lights for lights in self._lights}
        self._timings = timings
        self._gates: dict[tuple[int, int, int], tuple[int, Gate] | None] = {}  # by signal, old and new stage

    def begin(self, shown: Sequence[str]) -> None:
        """Take over from the states that the signals show."""
        self._unpacker = Unpacker(self._roads, self._rules.decision_interval, self._needs)
        self._due: defaultdict[int, list[tuple[str, str | Gate]]] = defaultdict(list)
        self.now = self.switches = 0
        self._unguarded: dict[int, Sequence[int]] = {}  # the choices of the interlocked signals, by their timing alone
        for lights, state in zip(self._lights, shown, strict=True):
            self._plan(lights, lights.take_over(0, state))
        self._previous = [lights.green for lights in self._lights]
        self._switched = [False] * len(self._lights)

    def look(self, readings: Readings) -> tuple[Snapshot, np.ndarray]:
        """The snapshot, and the legal greens as bool [n, most greens]."""
        now, tick = self.now, self._rules.tick
        for signal in readings["held"]:
            self._by_signal[signal].postpone()
        snapshot = Snapshot(
            self._roads,
            now * tick,
            self._rules.decision_interval,
            np.array([lights.green for lights in self._lights]),
            np.array([(now - lights.green_from) * tick for lights in self._lights]),
            np.array(self._previous),
            np.array(self._switched),
            self._unpacker.fields(readings) | {"switching": self._switching},
        )
        presence = self._presence = _Presence(snapshot, readings)
        self._choices = [lights.choices(now, presence) for lights in self._lights]
        if self._interlocked:
            self._interlock.look(snapshot)
            self._unguarded = {index: self._choices[index] for index in self._interlocked}
            for index in self._interlocked:
                self._choices[index] = self._safe_choices(index)
        for index, lights in enumerate(self._lights):  # last, as every other rule comes before this one
            if lights.is_catching_up(now, presence) and lights.green in self._choices[index]:
                self._choices[index] = (lights.green,)
                self._unguarded.pop(index, None)
        width = self._roads.most_greens
        legal = bytearray(len(self._choices) * width)
        for index, greens in enumerate(self._choices):
            for green in greens:
                legal[index * width + green] = 1
        return snapshot, np.ndarray((len(self._choices), width), bool, legal)

    def request(self, greens: Sequence[int]) -> None:
        for index, (lights, green, choices) in enumerate(zip(self._lights, greens, self._choices, strict=True)):
            if green != lights.green and index in self._unguarded:  # the other signal may have switched just now
                choices = self._safe_choices(index)
            if green not in choices:
                green = lights.resolve(green, choices)
            self._switched[index] = green != lights.green
            if self._switched[index]:
                self._previous[index] = lights.green
                self.switches += 1
                self._switch(index, green)

    def moves(self, ticks: int) -> list[tuple[Changes, int]]:
        """What takes SUMO that many ticks on, as Reader.advance wants it."""
        due, until = self._due, self.now + ticks
        changes = due.pop(self.now, ())
        moves: list[tuple[Changes, int]] = []
        for tick in sorted(due):
            if tick < until:
                moves.append((changes, tick))
                changes = due.pop(tick)
        moves.append((changes, until if ticks else 0))
        if until in due:
            moves.append((due.pop(until), 0))
        self.now = until
        return moves

    def _is_interlocked(self, timing: Timing) -> bool:
        return timing.rules.interlock

    def _safe_choices(self, index: int) -> Sequence[int]:
        choices = self._unguarded[index]
        if len(choices) == 1:
            return choices
        # A signal that the maximum red forces to switch is about to show that stage.
        pairs = zip(self._lights, self._choices, strict=True)
        coming = [options[0] if len(options) == 1 else lights.green for lights, options in pairs]
        return self._interlock.allowed(index, choices, coming)

    def _switch(self, index: int, green: int) -> None:
        lights = self._lights[index]
        if (key := (index, lights.green, green)) not in self._gates:
            way = self._timings[index].transitions[lights.green, green]
            self._gates[key] = gate_of(self._roads.signals[index], lights.green, way)
        gated = self._gates[key]
        patience = lights.patience(self.now, green, self._presence) if gated else 0
        schedule = lights.switch(self.now, green)
        if gated and patience:
            place, gate = gated
            self._due[schedule[place][0]].append((lights.signal, gate._replace(patience=patience)))
            del schedule[place:]
        self._plan(lights, schedule)

    def _plan(self, lights: Lights, schedule: Schedule) -> None:
        for tick, state in schedule:
            self._due[tick].append((lights.signal, state))

    def _check_max_red(self, timings: Sequence[Timing], lookaheads: Sequence[Lookahead]) -> None:
        short = [
            (ahead.least, timing)
            for timing, ahead in zip(timings, lookaheads, strict=True)
            if ahead.least > ahead.limit
        ]
        if short:
            least, timing = max(short, key=lambda pair: pair[0])
            raise UserError(
                f"env.max_red={timing.rules.max_red:g}: signal {timing.signal} cannot serve everyone that soon, given "
                f"its intergreens and minimum greens. The least it can keep is {least * timing.rules.tick:g} s."
            )


class Onlooker(Control):
    """Leaves the signals to SUMO's programs, and only keeps track of the stages that these show."""

    def request(self, greens: Sequence[int]) -> None:
        self._switched = [False] * len(self._lights)

    def see(self, shown: Sequence[str]) -> None:
        """After each tick."""
        self.now += 1
        for index, (lights, signal, state) in enumerate(zip(self._lights, self._roads.signals, shown, strict=True)):
            greens = signal.program.greens
            if state != greens[lights.green] and state in greens:
                self._switched[index], self._previous[index] = True, lights.green
                self.switches += 1
                lights.switch(self.now, greens.index(state))
                lights.green_from = self.now

    def _is_interlocked(self, timing: Timing) -> bool:
        return False

    def _plan(self, lights: Lights, schedule: Schedule) -> None:
        pass

    def _check_max_red(self, timings: Sequence[Timing], lookaheads: Sequence[Lookahead]) -> None:
        pass
