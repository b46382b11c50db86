"""Tells a program's stages from the phases that only lead from one stage to the next."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from tlcrl.traffic.signals.programs import DARK, GREEN, RED_AMBER, YELLOW, Link, Phase, Program, rights, showing

LONGEST_YELLOW = 8.0  # seconds; also of red-amber
_SHORTEST_STAGE = 5.0
_LONGEST_HEAD_START = 7.0
_USUAL_RED_AMBER = 1.0
_SPARE_CLEARANCE = 10.0  # seconds that a clearance may last beyond the time that the slowest need
_SLOW_DRIVING, _SLOW_WALKING = 4.0, 0.8  # m/s


class Cycle:
    """One program as a graph. Its nodes are the phases that can be reached, with repeats of a state joined.

    `stages` gives the state of each node that is a stage, and `brief` holds those that would be too short for one if
    some link did not need them.
    """

    def __init__(self, program: Program, links: Sequence[Link], start: int = 0) -> None:
        self.id, self._links = program.id, links
        self.phases = _joined(dict(_reachable(program.phases, start)))
        self.rights = {node: rights(phase.state) for node, phase in self.phases.items()}
        self.repairs: set[str] = set()
        self._exists = np.array([link.exists for link in links])
        states = [phase.state for phase in self.phases.values()]
        self.varies = self._exists & np.array([len(set(lights)) > 1 for lights in zip(*states, strict=True)])
        self._before = {after: node for node, phase in reversed(self.phases.items()) for after in phase.successors}
        self._placeholders = {
            phase.duration
            for node, phase in self.phases.items()
            if self.shows(node, YELLOW) and phase.duration > LONGEST_YELLOW
        }
        self.stages = {node: phase.state for node, phase in self.phases.items() if self._is_stage(node)}
        self.brief = {node for node in self.stages if self._seconds(node) < _SHORTEST_STAGE}
        self._serve_the_rest()
        self.stages = {node: self.stages[node] for node in self.phases if node in self.stages}

    def shows(self, node: int, lights: str) -> bool:
        return bool((showing(self.phases[node].state, lights) & self.varies).any())

    def after(self, node: int) -> int:
        return self.phases[node].successors[0]

    def previous(self, node: int) -> int:
        return self._before.get(node, node)

    def gains(self, old: int, new: int) -> np.ndarray:
        """bool [links]: those with more right of way in the second phase."""
        return (self.rights[new] > self.rights[old]) & self._exists

    def onwards(self, node: int) -> Iterator[int]:
        """This phase and those that follow it, once each."""
        seen = set()
        while node not in seen:
            seen.add(node)
            yield node
            node = self.after(node)

    def repair(self) -> None:
        """Replace durations that no real signal has. Authors who switch phases through TraCI leave them so."""
        links = self._links
        for node, phase in self.phases.items():
            if node in self.stages and phase.state == self.stages[node]:
                continue
            if self._is_for_nobody(node):
                self.phases[node] = replace(phase, duration=0)
                continue
            if self.shows(node, YELLOW):
                yellow = (link.usual_yellow for link, light in zip(links, phase.state, strict=True) if light in YELLOW)
                kind, is_impossible, usual = "yellow", phase.duration > LONGEST_YELLOW, max(yellow)
            elif self.shows(node, RED_AMBER):
                kind, is_impossible, usual = "red-amber", phase.duration > LONGEST_YELLOW, _USUAL_RED_AMBER
            elif self._clears_crossings(node):
                kind, is_impossible = "clearance", phase.duration in self._placeholders
                usual = max(link.walking_time for link in links)
            else:
                kind, is_impossible = "all-red", phase.duration in self._placeholders or self._is_too_long(node)
                usual = max(link.clearing_time for link in links)
            if is_impossible and usual < phase.duration:
                self.repairs.add(f"{kind} of {phase.duration:g} s becomes {usual:g} s")
                self.phases[node] = replace(phase, duration=usual, min_duration=0)

    def _is_stage(self, node: int) -> bool:
        phase, before, after = self.phases[node], self.previous(node), self.after(node)
        is_open = (self.rights[node] > 0) & self._exists
        if not self._is_settled(node) or not (is_open & self._is_ever_stopped()).any():
            return False
        seconds = self._seconds(node)
        gained, lost = self.gains(before, node), self.gains(after, node)
        is_plausible = phase.duration in self._placeholders or not self._is_too_long(node)
        if self._clears_crossings(node):
            return not is_plausible
        if before != node and not gained.any():  # what was green before runs on
            return seconds > _SHORTEST_STAGE and (bool(lost.any()) or not is_plausible)
        if not lost.any() and seconds <= _LONGEST_HEAD_START:
            return False
        return seconds >= _SHORTEST_STAGE or bool((gained & lost).any())

    def _is_for_nobody(self, node: int) -> bool:
        """A stage, or its yellow, for links that the network does not have. That is no all-red."""
        own = showing(self.phases[node].state, GREEN + YELLOW) & ~self._exists
        for state in self.stages.values():
            own &= rights(state) == 0
        return bool(own.any()) and not self.shows(node, GREEN + YELLOW + RED_AMBER)

    def _seconds(self, node: int) -> float:
        return max(self.phases[node].duration, self.phases[node].max_duration)

    def _is_settled(self, node: int) -> bool:
        is_dark = showing(self.phases[node].state, DARK)[self._exists].all()
        return not is_dark and not self.shows(node, YELLOW + RED_AMBER)

    def _is_ever_stopped(self) -> np.ndarray:
        return np.min(list(self.rights.values()), axis=0) == 0

    def _clears_crossings(self, node: int) -> bool:
        """Only crossings have ended, and nothing has started. Turning vehicles may have gained priority."""
        before = self.previous(node)
        ended = self.gains(node, before).nonzero()[0]
        has_started = (self.gains(before, node) & (self.rights[before] == 0)).any()
        only_crossings = len(ended) > 0 and all(self._links[link].crossing for link in ended)
        return only_crossings and not has_started and not self.shows(before, YELLOW)

    def _is_too_long(self, node: int) -> bool:
        """For a clearance. One signal may span a long one-lane stretch, as at roadworks."""
        links = [link for link in self._links if link.exists]
        across = math.hypot(*np.ptp([link.position for link in links], axis=0))
        driving = max(across, *(link.path for link in links)) / _SLOW_DRIVING
        walking = max(link.crossing for link in links) / _SLOW_WALKING
        return self.phases[node].duration > _SPARE_CLEARANCE + max(driving, walking)

    def _serve_the_rest(self) -> None:
        """A plan that times each link by itself may have no long phase for some of them."""
        opens = {node: (self.rights[node] > 0) & self._exists for node in self.phases}
        lit = [node for node, phase in self.phases.items() if not showing(phase.state, DARK)[self._exists].all()]
        unserved = self._exists.copy()
        for node in self.stages:
            unserved &= ~opens[node]
        for candidates in (list(filter(self._is_settled, lit)), lit):
            while useful := [node for node in candidates if (opens[node] & unserved).any()]:
                node = max(useful, key=lambda node: ((opens[node] & unserved).sum(), self.phases[node].duration))
                state = self.phases[node].state
                self.stages[node] = "".join("r" if light in YELLOW + RED_AMBER else light for light in state)
                self.brief.add(node)
                unserved &= ~opens[node]


def cycles_of(program: Program, links: Sequence[Link]) -> Iterator[Cycle]:
    """The cycle that SUMO runs, and then those that `next` leaves out of it."""
    seen: set[int] = set()
    for start in range(len(program.phases)):
        if start not in seen:
            seen.update(node for node, _ in _reachable(program.phases, start))
            yield Cycle(program, links, start)


def _reachable(phases: Sequence[Phase], start: int) -> Iterator[tuple[int, Phase]]:
    """Depth first. A phase that names only itself as `next` waits for TraCI to move it on."""
    seen, due = set(), [start]
    while due:
        if (node := due.pop()) not in seen:
            seen.add(node)
            named = tuple(after for after in phases[node].successors if after != node and 0 <= after < len(phases))
            successors = named or ((node + 1) % len(phases),)
            yield node, replace(phases[node], successors=successors)
            due += reversed(successors)


def _joined(phases: dict[int, Phase]) -> dict[int, Phase]:
    ways_in = Counter(after for phase in phases.values() for after in phase.successors)
    start = next(iter(phases))
    for node in list(phases):
        while node in phases and len(phases[node].successors) == 1:
            first, (after,) = phases[node], phases[node].successors
            second = phases[after]
            if after == node or second.state != first.state or ways_in[after] > 1:
                break
            longest = sum(max(part.duration, part.max_duration) for part in (first, second))
            shortest = first.min_duration + second.min_duration
            whole = Phase(first.state, first.duration + second.duration, shortest, longest, second.successors)
            if after == start:  # the first phase keeps its place, as that numbers the stages
                phases[after] = whole
                del phases[node]
                for other, phase in phases.items():
                    successors = tuple(after if each == node else each for each in phase.successors)
                    phases[other] = replace(phase, successors=successors)
            else:
                phases[node] = whole
                del phases[after]
    return phases
