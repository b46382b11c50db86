"""Checks SUMO's own log of signal states against a network's files. It imports nothing of tlcrl.

It knows no stages. It unrolls the program into a timeline and compares, link by link, what was shown with that.
"""

import math
import xml.etree.ElementTree as ET
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby, pairwise, product
from pathlib import Path
from typing import Any

import sumolib
from sumolib.miscutils import openz

GO = "GgoO"
SLACK = 1e-6
History = list[tuple[float, str]]  # the time at which each state begins
Spans = list[tuple[str, float, float]]
Sighting = tuple[float, float]  # the time, and for how long someone has been standing
Fault = tuple[str, str]  # its kind, and an account of it


@dataclass(frozen=True)
class Limits:
    min_green: float = 7
    max_red: float = 120
    yellow: float | None = None  # as set by the user, in place of the plan's
    all_red: float | None = None
    decision_interval: float = 5
    program: str | None = None  # by default the last that is loaded


@dataclass
class Signal:
    phases: list[dict] = field(default_factory=list)
    kind: str = "static"
    states: set = field(default_factory=set)  # of all its programs
    foes: set = field(default_factory=set)
    driven: set = field(default_factory=set)
    walked: dict = field(default_factory=dict)  # metres


def read_signals(net_file: Path, additional: Sequence[Path] = (), program: str | None = None) -> dict[str, Signal]:
    net = sumolib.net.readNet(str(net_file), withInternal=True, withPedestrianConnections=True, withFoes=True)
    signals: dict[Any, Signal] = defaultdict(Signal)
    requests = defaultdict(list)
    for lane in (lane for edge in net.getEdges() for lane in edge.getLanes()):
        for way in filter(lambda way: way.getTLSID(), lane.getOutgoing()):
            signal, link = signals[way.getTLSID()], way.getTLLinkIndex()
            crossings = [each for each in (lane, way.getToLane()) if each.getEdge().getFunction() == "crossing"]
            if crossings:
                signal.walked[link] = crossings[0].getLength()
            else:
                signal.driven.add(link)
            if lane.getEdge().getFunction() in ("", "walkingarea") and way.getJunctionIndex() >= 0:
                requests[way.getTLSID(), way.getJunction()].append((link, way.getJunctionIndex()))
    for (name, junction), ways in requests.items():
        pairs = ((a, b) for (a, i), (b, j) in product(ways, ways) if a != b and junction.areFoes(i, j))
        signals[name].foes.update(each for pair in pairs for each in (pair, pair[::-1]))
    for path in (net_file, *additional):
        with openz(str(path), "rb") as file:
            for logic in ET.parse(file).iter("tlLogic"):
                signals[logic.get("id")].states.update(phase.get("state") for phase in logic.iter("phase"))
                if logic.find("phase") is not None and program in (None, logic.get("programID")):
                    signal = signals[logic.get("id")]
                    signal.phases, signal.kind = (
                        [phase.attrib for phase in logic.iter("phase")],
                        logic.get("type", "static"),
                    )
    return signals


def read_log(path: Path) -> dict[str, History]:
    """By signal, (time, state) at each change, and at the end."""
    rows = defaultdict(list)
    for _, row in ET.iterparse(path):
        if row.tag == "tlsState":
            rows[row.attrib["id"]].append((float(row.attrib["time"]), row.attrib["state"]))
            row.clear()
    return {name: [next(run) for _, run in groupby(own, lambda row: row[1])] + own[-1:] for name, own in rows.items()}


def spans(history: History, link: int) -> Spans:
    """(colour, start, end), where colour is one of go, yellow, red-amber and red."""
    names = dict.fromkeys(GO, "go") | {"y": "yellow", "Y": "yellow", "u": "red-amber"}
    starts = [(colour, next(run)[0]) for colour, run in groupby(history, lambda row: names.get(row[1][link], "red"))]
    return [(colour, start, end) for (colour, start), (_, end) in pairwise([*starts, ("", history[-1][0])])]


def timeline(phases: Sequence[Mapping[str, str]]) -> History:
    """Three laps of the program."""
    history, time, index = [], 0.0, 0
    for _ in range(3 * len(phases)):
        history.append((time, phases[index]["state"]))
        time += float(phases[index]["duration"])
        index = int(phases[index].get("next", str(index + 1)).split()[0]) % len(phases)
    return [*history, (time, history[-1][1])]


def gaps(ending: Spans, starting: Spans) -> Iterator[tuple[float, float]]:
    """(end of one link's green, the next start of the other's), unless the first has been green again by then."""
    begun = [start for colour, start, _ in starting[1:] if colour == "go"]
    greens = [(start, end) for colour, start, end in ending[:-1] if colour == "go"]
    again = [start for colour, start, _ in ending if colour == "go"]
    for _, end in greens:
        if (place := bisect_left(begun, end - SLACK)) < len(begun):
            later = bisect_right(again, end)
            if later == len(again) or again[later] > begun[place]:
                yield end, begun[place]


def settled(history: History) -> Iterator[tuple[float, float]]:
    """(start, end) of the states that last 5 s or more without yellow, and in which something has just started."""
    runs = [next(run) for _, run in groupby(history, lambda row: row[1])] + history[-1:]
    for (_, before), (start, state), (end, _) in zip(runs, runs[1:], runs[2:], strict=False):
        has_started = any(
            (now in GO and old not in GO) or old + now == "gG" for old, now in zip(before, state, strict=True)
        )
        after_yellow = "y" in before.lower() and any(light in GO for light in state) and end - start > 5
        is_clearance = "y" not in before.lower() and not any(
            b not in GO and s in GO for b, s in zip(before, state, strict=True)
        )
        if end - start >= 5 and not set(state) & set("yYu") and (has_started or after_yellow) and not is_clearance:
            yield start, end


def longest(link_spans: Spans, colour: str, before: str | None = None) -> float:
    pairs = pairwise(link_spans[1:])
    return max(
        (end - start for (c, start, end), (after, _, _) in pairs if c == colour and before in (None, after)), default=0
    )


def faults_of(signal: Signal, history: History, limits: Limits) -> Iterator[Fault]:
    links = sorted(signal.driven | signal.walked.keys())
    shown = {link: spans(history, link) for link in links}
    plan = timeline(signal.phases)
    planned = {link: spans(plan, link) for link in links}
    yellows = {link: longest(planned[link], "yellow") for link in links}
    is_real = signal.kind != "NEMA" and max(yellows.values()) <= 8  # otherwise its durations say nothing

    for link in links:
        yellow = limits.yellow if limits.yellow is not None else max(yellows[link], 2) if is_real else 3
        red_amber = longest(planned[link], "red-amber", "go") if is_real else 0
        walk = min(signal.walked.get(link, 0) / 1.2, longest(planned[link], "go"))
        for (colour, start, end), (following, _, _) in pairwise(shown[link]):
            seconds = end - start + SLACK if start > history[0][0] else math.inf  # the first may have begun earlier
            if colour == "go" and seconds < max(limits.min_green, walk):
                yield "minimum green", f"link {link}: {end - start:g} s at {start:g}"
            if link in signal.driven and yellow and colour == "go" and following != "yellow":
                yield "yellow", f"link {link}: none at {end:g}"
            if colour == "yellow" and (seconds < yellow or end - start > max(yellow, 8)):
                yield "yellow", f"link {link}: {end - start:g} s at {start:g}"
            if following == "go" and red_amber and (colour != "red-amber" or seconds < red_amber):
                yield "red-amber", f"link {link}: too little before {end:g}"

    stages = list(settled(plan))
    for ending, starting in signal.foes:
        together = any(state[ending] in GO and state[starting] in GO for state in signal.states)
        measured = [
            start - end
            for end, start in gaps(planned[ending], planned[starting])
            if is_real and start - end <= 15 and not any(end <= a and b <= start for a, b in stages)
        ]
        yellow = 0 if ending not in signal.driven else limits.yellow if limits.yellow is not None else 2
        least = min(measured, default=0)
        if measured and ending in signal.driven:  # the user's yellow or all-red replaces that part of the plan's time
            own = yellows[ending] if limits.yellow is None else limits.yellow
            least = own + (least - yellows[ending] if limits.all_red is None else limits.all_red)
        least = max(least, 0 if together else yellow)
        for end, start in gaps(shown[ending], shown[starting]):
            if start - end + SLACK < least:
                yield "intergreen", f"link {ending} to {starting}: {start - end:g} s for {least:g} s at {end:g}"
        if signal.kind != "NEMA" and not together:
            for state in {state for _, state in history if state[ending] in GO and state[starting] in GO}:
                yield "conflict", f"links {ending} and {starting} in {state}"

    minima = [(phase, float(phase.get("minDur", 0))) for phase in signal.phases]
    if signal.kind == "static" and any(least > float(phase["duration"]) for phase, least in minima):
        return  # the program does not keep to them itself
    for phase, least in minima:
        if float(phase["duration"]) > 7 and signal.kind != "NEMA" and not set(phase["state"]) & set("yYu"):
            for (start, state), (end, _) in pairwise(history[1:-1]):
                if state == phase["state"] and limits.min_green <= end - start + SLACK < least:
                    yield "minimum green", f"{state}: {end - start:g} s for a minDur of {least:g} s at {start:g}"


def red_faults(history: History, waits: Mapping[int, list[Sighting]], limit: float, period: float) -> Iterator[Fault]:
    """`waits` holds by link the sightings of one person or vehicle, which are made every `period` seconds."""
    for link, sightings in waits.items():
        greens = [(start, end) for colour, start, end in spans(history, link) if colour == "go"]
        edges = [history[0][0], *(time for green in greens for time in green), history[-1][0]]
        for start, end in zip(edges[::2], edges[1::2], strict=True):
            if during := [(time, stood) for time, stood in sightings if start < time <= end]:
                since = max(start, during[0][0] - during[0][1])
                until = end if end - during[-1][0] < period else during[-1][0]
                if until - since > limit + SLACK:
                    yield "maximum red", f"link {link}: someone stood at red from {since:g} to {until:g}"


class Witness:
    """Notes, through TraCI, who stands at which link. Give it what `look` finds at each decision."""

    def __init__(self) -> None:
        self.waits: Any = defaultdict(
            lambda: defaultdict(lambda: defaultdict(list))
        )  # by person or vehicle, signal, link

    @staticmethod
    def look(api: Any) -> tuple[float, list[Any]]:
        standing = []
        for name in api.vehicle.getIDList():
            if api.vehicle.getWaitingTime(name) and (ahead := api.vehicle.getNextTLS(name)) and ahead[0][2] < 30:
                standing.append((name, api.vehicle.getWaitingTime(name), *ahead[0][:2]))
        if people := [name for name in api.person.getIDList() if api.person.getWaitingTime(name)]:
            links: dict[tuple[str | None, str], tuple[str, int]] = {}
            for signal in api.trafficlight.getIDList():
                for link, ways in enumerate(api.trafficlight.getControlledLinks(signal)):
                    for start, end, _ in ways:
                        links.setdefault((None, end[:-2]), (signal, link))
                        links[end[:-2], start[:-2]] = signal, link
            for name in people:
                here, onto = api.person.getRoadID(name), api.person.getNextEdge(name)
                if here[:1] == onto[:1] == ":" and (place := links.get((here, onto)) or links.get((None, onto))):
                    standing.append((name, api.person.getWaitingTime(name), *place))
        return api.simulation.getTime(), standing

    def note(self, time: float, standing: list[Any]) -> None:
        for name, stood, signal, link in standing:
            self.waits[name][signal][link].append((time, stood))


def audit(log: Path, signals: dict, limits: Limits, witness: Witness | None = None) -> list[Fault]:
    faults = []
    for name, history in read_log(log).items():
        found = list(faults_of(signals[name], history, limits))
        for waits in witness.waits.values() if witness else ():
            found += red_faults(history, waits.get(name, {}), limits.max_red, limits.decision_interval)
        faults += [(kind, f"{name}: {account}") for kind, account in found]
    return faults
