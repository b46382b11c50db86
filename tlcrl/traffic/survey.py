"""Works out the roads around the signals from a running SUMO, so that any network that it loads will do."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from tlcrl.errors import UserError
from tlcrl.traffic.nema import NEMA, read_nema
from tlcrl.traffic.programs import GREEN, Program, read_program, right_of_way
from tlcrl.traffic.roads import Movement, Roads, Signal, StopLine

_RAIL_PROGRAMS = (1, 2)  # SUMO's types for rail signals and rail crossings
_EXIT_LENGTH = 50.0  # metres beyond the junction that show whether there is room to leave it


def read_roads(api: Any, wanted: Sequence[str] | None, *, box: int, cell: float, sight: float) -> Roads:
    """`wanted` are the ids of the signals to control; None takes every road signal."""
    signals, stop_lines = {}, []
    for name in sorted(api.trafficlight.getIDList()):
        active = api.trafficlight.getProgram(name)
        logic = next(logic for logic in api.trafficlight.getAllProgramLogics(name) if logic.programID == active)
        if logic.type in _RAIL_PROGRAMS:
            continue
        links = api.trafficlight.getControlledLinks(name)
        by_lane = defaultdict(list)
        for link, connections in enumerate(links):
            for incoming, _, _ in connections:
                by_lane[incoming].append(link)
        lanes = [lane for lane in by_lane if not lane.startswith(":")]
        stop_lines += [StopLine(name, tuple(by_lane[lane]), api.lane.getShape(lane)[-1]) for lane in lanes]
        crossings = {link for lane in by_lane if lane.startswith(":") for link in by_lane[lane]}
        crossings -= {link for lane in lanes for link in by_lane[lane]}
        phases = [(phase.state, phase.duration) for phase in logic.phases]
        program = read_nema(api, name, logic) if logic.type == NEMA else read_program(phases, crossings)
        if program.greens and lanes:
            junctions = sorted({api.edge.getToJunction(api.lane.getEdgeID(lane)) for lane in lanes})
            x, y = np.mean([api.junction.getPosition(junction) for junction in junctions], axis=0).tolist()
            signals[name] = Signal(name, program, _movements(api, links, program, crossings), tuple(lanes), (x, y))

    if not signals:
        raise UserError("The network has no traffic signals to control. netconvert can add them with --tls.guess.")
    if wanted is not None and (not wanted or not signals.keys() >= set(wanted)):
        unknown = ", ".join(name for name in wanted if name not in signals) or "[]"
        known = ", ".join(list(signals)[:25]) + (", ..." if len(signals) > 25 else "")
        raise UserError(f"env.signals: {unknown} is not a road signal of this network. It has {known}")
    chosen = tuple(signal for name, signal in signals.items() if wanted is None or name in wanted)
    surroundings = _surroundings(api, chosen, sight)
    # Where a way through a junction has two lanes, the first is meant for waiting on.
    keep_clear = frozenset(
        lane for lane in surroundings if lane[0] == ":" and len(list(through_junction(api, lane))) == 1
    )
    return Roads(chosen, tuple(stop_lines), surroundings, keep_clear, box, cell, sight)


def _movements(api: Any, links: Sequence[Any], program: Program, crossings: set[int]) -> tuple[Movement, ...]:
    groups = defaultdict(list)
    for link, connections in enumerate(links):
        if connections:
            rights = tuple(right_of_way(green[link]) for green in program.greens)
            groups[link in crossings, api.lane.getEdgeID(connections[0][0]), rights].append(link)
    movements = []
    for (is_crossing, _, rights), members in groups.items():
        connections = [connection for link in members for connection in links[link]]
        exits = _unique(lane for _, outgoing, _ in connections for lane in _onward(api, outgoing))
        movements.append(
            Movement(
                links=tuple(members),
                rights=rights,
                incoming=_unique(incoming for incoming, _, _ in connections),
                inside=_unique(lane for _, _, via in connections for lane in through_junction(api, via)),
                exits=exits,
                room=sum(map(api.lane.getLength, exits)),
                turns=_unique((api.lane.getEdgeID(start), api.lane.getEdgeID(end)) for start, end, _ in connections),
                is_crossing=is_crossing,
            )
        )
    return tuple(movements)


def _surroundings(api: Any, signals: Sequence[Signal], sight: float) -> dict[str, int]:
    """A queue also holds up traffic that never passes the signal. This finds, by Dijkstra, whose queue that is."""
    width = max(len(signal.movements) for signal in signals)
    frontier = []
    for index, signal in enumerate(signals):
        for place, movement in enumerate(signal.movements):
            for edge in () if movement.is_crossing else {edge for turn in movement.turns for edge in turn}:
                frontier.append((0.0, edge != movement.turns[0][0], index * width + place, edge))
    heapq.heapify(frontier)
    nearest: dict[str, int] = {}
    while frontier:
        distance, _, number, edge = heapq.heappop(frontier)
        if f"{edge}_0" in nearest:
            continue
        nearest |= {f"{edge}_{lane}": number for lane in range(api.edge.getLaneNumber(edge))}
        distance += api.lane.getLength(f"{edge}_0")
        if distance < sight and not edge.startswith(":"):
            for junction in (api.edge.getFromJunction(edge), api.edge.getToJunction(edge)):
                for other in (*api.junction.getIncomingEdges(junction), *api.junction.getOutgoingEdges(junction)):
                    heapq.heappush(frontier, (distance, True, number, other))
    return nearest


def through_junction(api: Any, lane: str) -> Iterable[str]:
    while lane:
        yield lane
        lane = next((link[4] for link in api.lane.getLinks(lane)), "")


def _onward(api: Any, lane: str) -> Iterable[str]:
    """The lane, and while that is too short to hold a queue, the ones straight ahead up to the next signal."""
    length = 0.0
    while True:
        yield lane
        length += api.lane.getLength(lane)
        ahead = [link for link in api.lane.getLinks(lane) if link[6] == "s" and link[5] not in GREEN + "ryYu"]
        if length >= _EXIT_LENGTH or not ahead:
            return
        lane = ahead[0][0]


def _unique(items: Iterable[Any]) -> tuple[Any, ...]:
    return tuple(dict.fromkeys(items))
