"""Reads from SUMO the fields of a snapshot that have been asked for, and no others."""

from collections.abc import Collection, Sequence
from itertools import chain, compress, pairwise, repeat
from typing import Any

import numpy as np

from tlcrl.errors import UserError
from tlcrl.traffic.roads import Roads

_FLOW_MEMORY = 300.0  # seconds
_FLOW_SETTLING = 30.0
_DERIVED = {
    "lane": (),
    "movement": (),
    "distance": ("movement",),
    "charged": ("movement", "lane"),
    "lost": ("TimeLoss",),
    "pending": (),
    "passed": ("movement",),
    "flow": ("passed", "movement"),
    "lights": (),
}


def vehicle_getter(api: Any, variable: str) -> Any:
    """libsumo's own function where it is one, as its Python wrapper costs a third of the call."""
    wrapper = getattr(api.vehicle, f"get{variable}")
    return getattr(getattr(api, "_libsumo", None), f"vehicle_get{variable}", wrapper)


class Sensors:
    """For one episode. With `only_in_boxes`, vehicles outside every signal's box are left out."""

    def __init__(
        self, api: Any, roads: Roads, needs: Collection[str], interval: float, *, only_in_boxes: bool = False
    ) -> None:
        self._api, self._roads, self._only_in_boxes = api, roads, only_in_boxes
        self._needs = {*needs, *(basis for name in needs for basis in _DERIVED.get(name, ()))}
        variables = sorted(self._needs - _DERIVED.keys() - {"Position"})
        if unknown := [name for name in variables if not hasattr(api.vehicle, f"get{name}")]:
            raise UserError(
                f"needs: {', '.join(unknown)} is neither a TraCI vehicle variable, such as CO2Emission, "
                f"nor one of {', '.join(_DERIVED)}"
            )
        self._getters = [(name, vehicle_getter(api, name)) for name in variables]
        self._position, self._lane, self._signals_ahead = (
            vehicle_getter(api, n) for n in ("Position", "LaneID", "NextTLS")
        )
        self._movement_at: dict[tuple[str, int], int] = {}
        self._movement_turning: dict[tuple[str, str], int] = {}
        for number, movement in roads.movements.items():
            signal = roads.signals[number // roads.most_movements]
            self._movement_at |= {(signal.id, link): number for link in movement.links}
            self._movement_turning |= dict.fromkeys(movement.turns, number)
        # People reach a crossing from both ends, but only one end need have a link.
        self._crossing = {onto: n for n, m in roads.movements.items() if m.is_crossing for _, onto in m.turns}
        kerbs = {kerb for m in roads.movements.values() if m.is_crossing for kerb, _ in m.turns}
        far_ends = (link[0] for onto in self._crossing for link in api.lane.getLinks(f"{onto}_0"))
        self._kerbs = sorted(kerbs.union(map(api.lane.getEdgeID, far_ends)))
        self._in_view = sorted({line.signal for line in roads.visible_stop_lines}) if "lights" in needs else []
        self._nobody = np.zeros((len(roads.signals), roads.most_movements))
        self._flow, self._interval, self._readings = self._nobody, interval, 0
        self._approached: dict[str, int] = {}
        self._lost: dict[str, float] = {}
        self._entering: dict[str, int] = {}

    def read(self) -> dict[str, Any]:
        vehicle, roads, needs = self._api.vehicle, self._roads, self._needs
        ids = vehicle.getIDList()
        fields: dict[str, Any] = {}
        if self._only_in_boxes or "Position" in needs:
            position = np.fromiter(chain.from_iterable(map(self._position, ids)), float).reshape(-1, 2)
            if self._only_in_boxes:
                seen = roads.in_boxes(position).any(axis=0)
                ids, position = list(compress(ids, seen.tolist())), position[seen]
            fields["Position"] = position
        for name, getter in self._getters:
            fields[name] = np.array(list(map(getter, ids)))
        if "lane" in needs:
            lanes = map(roads.lanes.get, map(self._lane, ids), repeat(len(roads.lanes)))
            fields["lane"] = np.fromiter(lanes, np.intp, len(ids))
        if "movement" in needs:
            self._read_approaches(ids, fields)
        if "lost" in needs:
            fields["lost"] = fields["TimeLoss"] - np.fromiter(map(self._lost.get, ids, repeat(0.0)), float, len(ids))
            self._lost = dict(zip(ids, fields["TimeLoss"].tolist(), strict=True))
        if "pending" in needs:
            waiting = self._waiting_to_enter() + self._waiting_to_cross()
            fields["pending"] = roads.per_movement(np.array(waiting)) if waiting else self._nobody
        if "flow" in needs:
            fields["flow"] = self._flow = self._flow + (fields["passed"] / self._interval - self._flow) * self._weight()
        if "lights" in needs:
            fields["lights"] = {name: self._api.trafficlight.getRedYellowGreenState(name) for name in self._in_view}
        return fields

    def _weight(self) -> float:
        """Of the newest reading in a running mean: a plain mean at first, then one that forgets."""
        self._readings += 1
        return min(self._interval / min(self._readings * self._interval + _FLOW_SETTLING, _FLOW_MEMORY), 1)

    def _read_approaches(self, ids: Sequence[str], fields: dict[str, Any]) -> None:
        roads, movement_at = self._roads, self._movement_at.get
        nowhere, sight = roads.nowhere, roads.sight
        movements, distances = [], []
        for ahead in map(self._signals_ahead, ids):
            if ahead and (nearest := ahead[0])[2] <= sight:
                movements.append(movement_at(nearest[:2], nowhere))
                distances.append(nearest[2])
            else:
                movements.append(nowhere)
                distances.append(sight)
        movement = fields["movement"] = np.array(movements, dtype=np.intp)
        fields["distance"] = np.array(distances)
        before, self._approached = self._approached, dict(zip(ids, movements, strict=True))

        if "charged" in self._needs:
            # What a vehicle loses in the junction and in speeding up again is the doing of the signal behind it.
            last = np.fromiter(map(before.get, ids, repeat(nowhere)), np.intp, len(ids))
            inside = roads.movement_inside[fields["lane"]]
            charged = roads.movement_near[fields["lane"]]
            for claim in (last, movement, inside):
                np.copyto(charged, claim, where=claim < nowhere)
            fields["charged"] = charged
        if "passed" in self._needs:
            now, width = self._approached.get, roads.most_movements
            gone = [old for name, old in before.items() if now(name, nowhere) // width != old // width]
            fields["passed"] = roads.per_movement(np.array(gone, dtype=np.intp))

    def _waiting_to_enter(self) -> list[int]:
        known = self._entering
        pending = self._api.simulation.getPendingVehicles()
        self._entering = {name: known[name] if name in known else self._first_movement(name) for name in pending}
        return list(self._entering.values())

    def _first_movement(self, vehicle: str) -> int:
        route = self._api.vehicle.getRoute(vehicle)
        turns = map(self._movement_turning.get, pairwise(route))
        nearby = self._roads.surroundings.get(f"{route[0]}_0", self._roads.nowhere)
        return next((movement for movement in turns if movement is not None), nearby)

    def _waiting_to_cross(self) -> list[int]:
        person, nowhere = self._api.person, self._roads.nowhere
        people = (name for kerb in self._kerbs for name in self._api.edge.getLastStepPersonIDs(kerb))
        return [self._crossing.get(person.getNextEdge(name), nowhere) for name in people if person.getWaitingTime(name)]
