"""Which connections a scenario's demand uses. It matters only for a link that a signal's program never serves."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

from tlcrl.traffic.junctions import Connection, elements, is_for_walkers


class Demand:
    """In doubt, a connection counts as used."""

    def __init__(self, api: Any, files: Sequence[Path]) -> None:
        self._api, self._walkers = api, False
        self._turns: set[tuple[str, str]] = set()
        legs: set[tuple[str, str]] = set()
        self._is_known = bool(files)
        for element in elements(files, ("route", "trip", "flow", "person", "personFlow")):
            self._walkers |= element.tag.startswith("person")
            self._turns.update(pairwise(element.get("edges", "").split()))
            if element.tag in ("trip", "flow") and "route" not in element.attrib and element.find("route") is None:
                self._is_known &= {"from", "to"} <= element.attrib.keys() and element.find("stop") is None
                legs.update(pairwise([element.get("from", ""), *element.get("via", "").split(), element.get("to", "")]))
        for start, end in legs if self._is_known else ():
            self._turns.update(pairwise(self._route(start, end)))

    def uses(self, connection: Connection) -> bool:
        if is_for_walkers(connection):
            return self._walkers or not self._is_known
        start, end = map(self._api.lane.getEdgeID, connection[:2])
        if start.startswith(":"):  # a second stop line
            return any(end == to for _, to in self._turns) or not self._is_known
        return (start, end) in self._turns or not self._is_known

    def _route(self, start: str, end: str) -> Sequence[str]:
        try:
            edges = self._api.simulation.findRoute(start, end).edges
        except Exception:  # libsumo and TraCI have separate classes; it means that no car can drive there
            edges = ()
        self._is_known &= bool(edges)
        return edges
