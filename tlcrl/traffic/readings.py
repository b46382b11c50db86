"""Steps SUMO and reads what has been asked for, and nothing else. It runs in the same process as SUMO.

Readings hold no arrays, as plain bytes and lists are several times quicker to send to another process.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import chain, compress, pairwise, repeat
from struct import pack
from typing import Any

from tlcrl.errors import UserError
from tlcrl.traffic.clearing import Gate, Gates
from tlcrl.traffic.junctions import is_crossing
from tlcrl.traffic.roads import Roads

DERIVED = {  # the fields that are no variable of SUMO's, and what each rests on
    "lane": (),
    "movement": (),
    "distance": ("movement",),
    "following": ("movement",),
    "following_distance": ("following", "movement"),
    "weight": (),
    "switching": (),
    "charged": ("movement", "lane"),
    "lost": (),
    "pending": (),
    "passed": ("movement",),
    "flow": ("passed", "movement"),
    "lights": (),
}
# These fields travel as the rows of one table of floats, and of one of integers.
REALS = ("Speed", "AllowedSpeed", "Acceleration", "WaitingTime", "distance", "following_distance", "lost", "weight")
NUMBERS = ("lane", "movement", "following", "charged")
_QUICKEST = 5.0  # m/s², more than any vehicle gains
Changes = Sequence[tuple[str, str | Gate]]  # signals and their new states
Readings = dict[str, Any]


def with_their_bases(needs: Collection[str]) -> set[str]:
    return {*needs, *(basis for name in needs for basis in DERIVED.get(name, ()))}


class Reader:
    """For one episode. With `only_in_boxes`, vehicles outside the rectangle around the signals' boxes are left out.

    So are parked vehicles and those at a scheduled stop, as no signal holds them up.
    """

    def __init__(
        self, api: Any, roads: Roads, needs: Collection[str], only_in_boxes: bool, priority: Mapping[str, float]
    ) -> None:
        self._priority = priority
        self._api, self._roads, self._only_in_boxes = api, roads, only_in_boxes
        self._needs = with_their_bases(needs)
        self._reals, self._numbers = ([name for name in names if name in self._needs] for names in (REALS, NUMBERS))
        variables = sorted(self._needs - DERIVED.keys() - {"Position"})
        getters: Any = {name: str if name == "ID" else getattr(api.vehicle, f"get{name}", None) for name in variables}
        if unknown := [name for name, getter in getters.items() if not getter]:
            raise UserError(
                f"needs: {', '.join(unknown)} is neither a TraCI vehicle variable, such as CO2Emission, "
                f"nor one of {', '.join(DERIVED)}"
            )
        self._getters = list(getters.items())
        self._movement_at: dict[tuple[str, int], int] = {}
        self._movement_turning: dict[tuple[str, str], int] = {}
        for number, movement in roads.movements.items():
            signal = roads.signals[number // roads.most_movements]
            self._movement_at |= {(signal.id, link): number for link in movement.links}
            self._movement_turning |= dict.fromkeys(movement.turns, number)
        self._inside, self._near = roads.movement_inside.tolist(), roads.movement_near.tolist()
        self._kerbs = self._find_kerbs()
        self._in_view = sorted({line.signal for line in roads.visible_stop_lines}) if "lights" in needs else []
        self._approached: dict[str, int] = {}
        self._lost: dict[str, float] = {}
        self._entering: dict[str, int] = {}
        self._stopped = set(filter(api.vehicle.isStopped, api.vehicle.getIDList()))
        self._may_remove = "passed" in self._needs and api.calibrator.getIDCount() > 0
        self._short_of: dict[str, str] = {}  # by vehicle, the signal that it cannot reach in one step
        self._gates = Gates(api)
        self._now = 0
        self._begin, self._tick = api.simulation.getTime(), api.simulation.getDeltaT()

    def advance(self, moves: Sequence[tuple[Changes, int]], read: bool = True) -> Readings | None:
        """Each move changes some signals, and then simulates up to a tick, or not at all for 0."""
        api, gates = self._api, self._gates
        for changes, tick in moves:
            for signal, state in changes:
                if isinstance(state, Gate):
                    gates.enter(signal, state)
                else:
                    api.trafficlight.setRedYellowGreenState(signal, state)
            while self._now < tick:
                self._now = self._now + 1 if self._may_remove or gates.under_way else tick
                api.simulationStep(self._begin + self._now * self._tick)
                self.note_step()
        return self.read() if read else None

    def follow(self, ticks: range, read: bool = True) -> tuple[list[list[str]], Readings | None]:
        """Simulate up to each of these ticks, and also give the states that SUMO's own programs show then."""
        shown = []
        for tick in ticks:
            self.advance([((), tick)], read=False)
            shown.append(self.shown())
        return shown, self.read() if read else None

    def shown(self) -> list[str]:
        return [self._api.trafficlight.getRedYellowGreenState(signal.id) for signal in self._roads.signals]

    def note_step(self) -> None:
        """After each call that steps SUMO."""
        self._stopped.update(self._api.simulation.getStopStartingVehiclesIDList())
        if "passed" in self._needs:
            for name in self._api.simulation.getStartingTeleportIDList():
                self._approached.pop(name, None)
        if self._may_remove:
            self._note_removals()
        if self._gates.under_way:
            self._gates.tick()

    def read(self) -> Readings:
        vehicle, roads, needs = self._api.vehicle, self._roads, self._needs
        ids = vehicle.getIDList()
        if self._stopped:
            self._stopped = set(filter(vehicle.isStopped, self._stopped.intersection(ids)))
            ids = [name for name in ids if name not in self._stopped]
        readings: Readings = {"held": self._gates.held}
        self._gates.held = []
        if self._only_in_boxes or "Position" in needs:
            positions = list(map(vehicle.getPosition, ids))
            if self._only_in_boxes:
                west, south, east, north = roads.around_boxes
                seen = [west <= x <= east and south <= y <= north for x, y in positions]
                ids, positions = list(compress(ids, seen)), list(compress(positions, seen))
            readings["Position"] = bytearray(pack(f"{2 * len(ids)}d", *chain.from_iterable(positions)))
        for name, getter in self._getters:
            readings[name] = list(map(getter, ids))
        if "lane" in needs:
            readings["lane"] = list(map(roads.lanes.get, map(vehicle.getLaneID, ids), repeat(len(roads.lanes))))
        if "movement" in needs:
            self._read_approaches(ids, readings)
        if "lost" in needs:
            before, self._lost = self._lost, {name: vehicle.getTimeLoss(name) for name in ids}
            readings["lost"] = [lost - before.get(name, 0.0) for name, lost in self._lost.items()]
            for name in self._stopped.intersection(before) if self._stopped else ():
                self._lost[name] = before[name]
        if "weight" in needs:
            readings["weight"] = self._weights(ids)
        if "pending" in needs:
            readings["pending"] = self._waiting_to_enter()
            if self._kerbs:
                people = self._people_at_kerbs()
                readings["pending"] += [movement for movement, stood in people if stood]
                readings["called"] = {movement for movement, _ in people}  # also by those who shuffle about
            if "weight" in needs:
                walkers = [self._priority.get("pedestrian", 1.0)] * (len(readings["pending"]) - len(self._entering))
                readings["pending_weight"] = self._weights(self._entering) + walkers
        if "lights" in needs:
            readings["lights"] = {name: self._api.trafficlight.getRedYellowGreenState(name) for name in self._in_view}
        for table, names, code in (("reals", self._reals, "d"), ("numbers", self._numbers, "n")):
            values: list[float] = []
            for name in names:
                values += readings.pop(name)
            readings[table] = bytearray(pack(f"{len(values)}{code}", *values))
        readings["is_empty"] = not ids and not self._api.simulation.getMinExpectedNumber()
        return readings

    def _weights(self, ids: Iterable[str]) -> list[float]:
        return [self._priority.get(kind, 1.0) for kind in map(self._api.vehicle.getVehicleClass, ids)]

    def _note_removals(self) -> None:
        """A calibrator removes vehicles. TraCI does not say why one is gone, so only its last place tells."""
        vehicle, roads = self._api.vehicle, self._roads
        driving = vehicle.getIDList()
        for name in self._short_of.keys() - driving:
            movement = self._approached.get(name, roads.nowhere)
            if movement < roads.nowhere and roads.signals[movement // roads.most_movements].id == self._short_of[name]:
                del self._approached[name]
        self._short_of = {
            name: ahead[0][0]
            for name in driving
            if (ahead := vehicle.getNextTLS(name))
            and (
                vehicle.getWaitingTime(name)
                or ahead[0][2] > (vehicle.getSpeed(name) + _QUICKEST * self._tick) * self._tick
            )
        }

    def _read_approaches(self, ids: Sequence[str], readings: Readings) -> None:
        roads, movement_at = self._roads, self._movement_at.get
        nowhere, sight = roads.nowhere, roads.sight
        movements, distances = [], []
        signals_ahead = list(map(self._api.vehicle.getNextTLS, ids))
        if "following" in self._needs:
            seconds = [ahead[1] if len(ahead) > 1 and ahead[1][2] <= sight else None for ahead in signals_ahead]
            readings["following"] = [movement_at(line[:2], nowhere) if line else nowhere for line in seconds]
            if "following_distance" in self._needs:
                readings["following_distance"] = [line[2] if line else sight for line in seconds]
        for ahead in signals_ahead:
            if ahead and (nearest := ahead[0])[2] <= sight:
                movements.append(movement_at(nearest[:2], nowhere))
                distances.append(nearest[2])
            else:
                movements.append(nowhere)
                distances.append(sight)
        readings["movement"], readings["distance"] = movements, distances
        before, self._approached = self._approached, dict(zip(ids, movements, strict=True))
        if "charged" in self._needs:
            # What a vehicle loses in the junction and in speeding up again is the doing of the signal behind it.
            charged = readings["charged"] = []
            for name, lane, movement in zip(ids, readings["lane"], movements, strict=True):
                if self._inside[lane] < nowhere:
                    movement = self._inside[lane]
                elif movement == nowhere and (movement := before.get(name, nowhere)) == nowhere:
                    movement = self._near[lane]
                charged.append(movement)
        if "passed" in self._needs:
            now, width, stopped = self._approached.get, roads.most_movements, self._stopped
            readings["passed"] = [
                old
                for name, old in before.items()
                if old != nowhere and now(name, nowhere) // width != old // width and name not in stopped
            ]

    def _waiting_to_enter(self) -> list[int]:
        pending, known = self._api.simulation.getPendingVehicles(), self._entering
        self._entering = {name: known[name] if name in known else self._first_movement(name) for name in pending}
        return list(self._entering.values())

    def _first_movement(self, vehicle: str) -> int:
        route = self._api.vehicle.getRoute(vehicle)
        turns = map(self._movement_turning.get, pairwise(route))
        nearby = self._roads.surroundings.get(f"{route[0]}_0", self._roads.nowhere)
        return next((movement for movement in turns if movement is not None), nearby)

    def _find_kerbs(self) -> dict[str, dict[str, int]]:
        """By the edges of a kerb and of a crossing, the movement that lets people go from the one onto the other."""
        lane = self._api.lane
        kerbs: dict[tuple[str, str], int] = {}
        walks = [(walk, number) for number, movement in self._roads.movements.items() for walk in movement.walks]
        for (start, end), number in walks:
            if is_crossing(end):  # its link serves both ends, unless the far end has one of its own
                kerbs |= {(kerb, end): number for kerb in (start, *(link[0] for link in lane.getLinks(end)))}
        kerbs |= {(end, start): number for (start, end), number in walks if is_crossing(start)}
        by_edge: dict[str, dict[str, int]] = {}
        for (kerb, crossing), number in sorted(kerbs.items()):
            by_edge.setdefault(lane.getEdgeID(kerb), {})[lane.getEdgeID(crossing)] = number
        return by_edge

    def _people_at_kerbs(self) -> list[tuple[int, float]]:
        """For each, the movement that they want, and how long they have stood."""
        person, people_on, nowhere = self._api.person, self._api.edge.getLastStepPersonIDs, self._roads.nowhere
        return [
            (crossings.get(person.getNextEdge(name), nowhere), person.getWaitingTime(name))
            for kerb, crossings in self._kerbs.items()
            for name in people_on(kerb)
        ]
