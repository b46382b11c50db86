"""Works out the roads around the signals from a running SUMO, so that any network that it loads will do."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from tlcrl.errors import UserError
from tlcrl.traffic.demand import Demand
from tlcrl.traffic.junctions import Connection, Files, is_for_walkers, name_of, read_links, through_junction
from tlcrl.traffic.roads import Movement, Roads, Signal, StopLine
from tlcrl.traffic.signals.nema import NEMA, read_nema
from tlcrl.traffic.signals.plan import Plan, read_plan
from tlcrl.traffic.signals.programs import GREEN, Phase, Program, right_of_way

_STATIC = 0  # SUMO's types of program
_RAIL_PROGRAMS = (1, 2)
_EXIT_LENGTH = 50.0  # metres beyond the junction that show whether there is room to leave it


def read_programs(api: Any) -> dict[str, list[str]]:
    """The ids of each road signal's programs."""
    logics = {name: api.trafficlight.getAllProgramLogics(name) for name in sorted(api.trafficlight.getIDList())}
    return {
        name: [logic.programID for logic in each]
        for name, each in logics.items()
        if not any(logic.type in _RAIL_PROGRAMS for logic in each)
    }


def read_roads(
    api: Any,
    wanted: Sequence[str] | None,
    programs: Mapping[str, str | None],
    demand: Sequence[Path],
    box: int,
    cell: float,
    sight: float,
) -> Roads:
    """`wanted` are the ids of the signals to control; None takes all.

    `programs` has every road signal, with its program's id or None for the one that SUMO runs. `demand` are the files
    with the scenario's trips, if they are known.
    """
    signals, stop_lines, files = {}, [], Files(api)
    read_demand = cache(lambda: Demand(api, demand))
    for name, program in programs.items():
        links = api.trafficlight.getControlledLinks(name)
        by_lane = defaultdict(list)
        for link, connections in enumerate(links):
            for incoming, _, _ in connections:
                by_lane[incoming].append(link)
        lanes = [lane for lane in by_lane if not lane.startswith(":")]
        stop_lines += [StopLine(name, tuple(by_lane[lane]), api.lane.getShape(lane)[-1]) for lane in lanes]
        if lanes and (wanted is None or name in wanted) and (plan := _plan(api, files, name, program, read_demand)):
            junctions = sorted({api.edge.getToJunction(api.lane.getEdgeID(lane)) for lane in lanes})
            x, y = np.mean([api.junction.getPosition(junction) for junction in junctions], axis=0).tolist()
            ways = tuple(tuple(connection[:2] for connection in connections) for connections in links)
            signals[name] = Signal(name, plan, _movements(api, links, plan), tuple(lanes), (x, y), ways)

    if not programs or (wanted is None and not signals):
        raise UserError("The network has no traffic signals to control. netconvert can add them with --tls.guess.")
    if wanted is not None and (not wanted or not signals.keys() >= set(wanted)):
        unknown = [name for name in wanted if name not in signals] or ["[]"]
        if unknown[0] in programs:
            raise UserError(f"env.signals: {unknown[0]} is switched off. env.program picks another of its programs.")
        raise UserError(
            f"env.signals: {', '.join(unknown)} is not a road signal of this network. It has {some(programs)}"
        )
    chosen = tuple(signals.values())
    surroundings = _surroundings(api, chosen, sight)
    # Where a way through a junction has two lanes, the first is meant for waiting on.
    keep_clear = frozenset(
        lane for lane in surroundings if lane[0] == ":" and len(list(through_junction(api, lane))) == 1
    )
    roads = Roads(chosen, tuple(stop_lines), surroundings, keep_clear, box, cell, sight)
    return replace(roads, lengths={lane: api.lane.getLength(lane) for lane in roads.lanes})


def some(names: Iterable[str], most: int = 25) -> str:
    names = list(names)
    return ", ".join(names[:most]) + (", ..." if len(names) > most else "")


def _plan(api: Any, files: Files, name: str, chosen: str | None, demand: Callable[[], Demand]) -> Plan | None:
    logics = {logic.programID: logic for logic in api.trafficlight.getAllProgramLogics(name)}
    own = logics.pop(chosen or api.trafficlight.getProgram(name))
    controlled = api.trafficlight.getControlledLinks(name)
    size = len(own.phases[0].state)
    links = read_links(api, files, controlled, size)
    programs = [
        _program(logic, files.phases.get((name, logic.programID), ()), size)
        for logic in (own, *logics.values())
        if logic.type != NEMA
    ]
    if own.type == NEMA:
        plan: Plan | None = read_nema(own, links, files.phases.get((name, own.programID), ()))
    else:
        plan = read_plan(programs[:1], links, unused=range(size))
    if plan is None:
        return None

    if unused := [link for link in plan.unserved if not any(map(demand().uses, controlled[link]))]:
        listed = some((f"{link} ({links[link].name})" for link in unused), 3)
    if plan.unserved and own.type != NEMA:
        plan = read_plan(programs, links, unused) or plan
    if stranded := [f"{link} ({links[link].name})" for link in plan.unserved if link not in unused]:
        raise UserError(
            f"Signal {name}: no program ever gives green to link {some(stranded, 6)}, though traffic goes there. "
            "Mend its program, or leave the signal to SUMO by naming the others in env.signals."
        )
    notes = [f"link {listed} is never green, and no trip goes there"] if set(unused) & set(plan.unserved) else []
    if logics:
        notes.insert(0, f"program '{own.programID}' is used. env.program picks another: {some(map(repr, logics))}")
    return replace(plan, notes=(*notes, *plan.notes))


def _program(logic: Any, written: Sequence[Mapping[str, str]], size: int) -> Program:
    """TraCI gives a phase's duration as its minimum too, unless it has one of its own."""
    minima = [
        phase.minDur * ("minDur" in written[index] if index < len(written) else phase.minDur < phase.maxDur)
        for index, phase in enumerate(logic.phases)
    ]
    is_fixed = logic.type == _STATIC
    # SUMO ignores minDur in a fixed-time program. Where the program itself breaks one, they are leftovers.
    if is_fixed and any(least > phase.duration for least, phase in zip(minima, logic.phases, strict=True)):
        minima = [0.0] * len(minima)
    phases = (
        Phase(
            phase.state[:size].ljust(size, "r"), phase.duration, least, phase.maxDur * (not is_fixed), tuple(phase.next)
        )
        for least, phase in zip(minima, logic.phases, strict=True)
    )
    return Program(logic.programID, tuple(phases))


def _movements(api: Any, links: Sequence[Sequence[Connection]], plan: Plan) -> tuple[Movement, ...]:
    groups = defaultdict(list)
    for link, connections in enumerate(links):
        if connections:
            rights = tuple(right_of_way(green[link]) for green in plan.greens)
            groups[plan.links[link].is_crossing, api.lane.getEdgeID(connections[0][0]), rights].append(link)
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
                walks=_unique(connection[:2] for connection in connections if is_for_walkers(connection)),
                name=name_of(api, connections),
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
