"""CityFlow's two JSON files, read and checked. Units are metres and seconds, and lane 0 is the leftmost."""

import gzip
import json
import re
import zlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel

from tlcrl.config.schema import NonNegative, Positive, Whole
from tlcrl.errors import UserError
from tlcrl.traffic.scenarios.files import readable


def _fits_sumo(name: str) -> str:
    if not re.fullmatch(r"""(?!:)[^\s\x00-\x1f|\\;,'"&<>*!?]+""", name):
        raise ValueError("""SUMO takes no id that is empty, starts with a colon or holds a space or |\\;,'"&<>*!?""")
    return name


_Id = Annotated[str, AfterValidator(_fits_sumo)]


class _Record(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)


class Point(_Record):
    x: float
    y: float


class Lane(_Record):
    width: Positive
    max_speed: Positive


class Road(_Record):
    id: _Id
    start_intersection: str
    end_intersection: str
    points: Annotated[list[Point], Field(min_length=2)]
    lanes: Annotated[list[Lane], Field(min_length=1)]


class LaneLink(_Record):
    start_lane_index: Whole
    end_lane_index: Whole


class RoadLink(_Record):
    type: Literal["go_straight", "turn_left", "turn_right"]
    start_road: str
    end_road: str
    lane_links: list[LaneLink]


class LightPhase(_Record):
    time: NonNegative
    available_road_links: frozenset[Whole]


class TrafficLight(_Record):
    lightphases: list[LightPhase] = []


class Intersection(_Record):
    id: _Id
    point: Point
    width: NonNegative = 0
    virtual: bool  # the map's boundary, whose links and phases are dummies
    road_links: list[RoadLink] = []
    traffic_light: TrafficLight = TrafficLight()


class VehicleType(_Record):
    length: Positive
    width: Positive
    min_gap: NonNegative
    max_speed: Positive
    usual_pos_acc: Positive
    usual_neg_acc: Positive
    headway_time: Positive


class Entry(_Record):
    vehicle: VehicleType
    route: Annotated[tuple[str, ...], Field(min_length=1)]
    interval: NonNegative
    start_time: NonNegative = 0
    end_time: float = -1  # inclusive; -1 is never


class Roadnet:
    """`roads` and `intersections` are by id."""

    def __init__(self, path: Path) -> None:
        content = _load(path, "cityflow")
        lists = [content.get(key) if isinstance(content, dict) else None for key in ("roads", "intersections")]
        if not all(isinstance(each, list) and each for each in lists):
            raise UserError(f"{path} is not a CityFlow roadnet, which has the two lists roads and intersections")
        roads, intersections = _each(path, Road, "road", lists[0]), _each(path, Intersection, "intersection", lists[1])
        self.roads, self.intersections = {road.id: road for road in roads}, {node.id: node for node in intersections}
        for kind, records in (("road", roads), ("intersection", intersections)):
            name, count = Counter(record.id for record in records).most_common(1)[0]
            if count > 1:
                raise UserError(f"{path}: {kind} {name} is defined {count} times")
        if fault := next(self._faults(), None):
            raise UserError(f"{path}: {fault}")

    @property
    def junctions(self) -> list[Intersection]:
        return [node for node in self.intersections.values() if not node.virtual]

    def _faults(self) -> Iterator[str]:
        for road in self.roads.values():
            for end in (road.start_intersection, road.end_intersection):
                if end not in self.intersections:
                    yield f"road {road.id}: there is no intersection {end}"
            if road.start_intersection == road.end_intersection:
                yield f"road {road.id}: it ends where it starts, which SUMO does not allow"
        for node in self.junctions:
            for number, link in enumerate(node.road_links):
                yield from (f"intersection {node.id}, road link {number}: {fault}" for fault in self._of(link, node))
            for number, phase in enumerate(node.traffic_light.lightphases):
                if (last := max(phase.available_road_links, default=-1)) >= len(node.road_links):
                    yield f"intersection {node.id}, phase {number}: there is no road link {last}"

    def _of(self, link: RoadLink, node: Intersection) -> Iterator[str]:
        for side, name, verb in (("start", link.start_road, "end"), ("end", link.end_road, "start")):
            last = max((getattr(lanes, f"{side}_lane_index") for lanes in link.lane_links), default=0)
            if name not in self.roads:
                yield f"there is no road {name}"
            elif getattr(self.roads[name], f"{verb}_intersection") != node.id:
                yield f"road {name} does not {verb} here"
            elif last >= len(self.roads[name].lanes):
                yield f"road {name} has no lane {last}"


def read_flow(path: Path) -> list[Entry]:
    content = _load(path, "flow")
    if not isinstance(content, list) or not content:
        raise UserError(f"{path} is not a CityFlow flow file, which is a list of entries with a vehicle and a route")
    return _each(path, Entry, "entry", content)


def _load(path: Path, key: str) -> Any:
    content = readable(path, f"{key}=").read_bytes()
    try:
        return json.loads(gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content)
    except (EOFError, zlib.error, gzip.BadGzipFile, ValueError, RecursionError) as error:
        raise UserError(f"{path} is truncated or is not JSON: {error}") from None


def _each[T: _Record](path: Path, model: type[T], kind: str, items: Any) -> list[T]:
    """A complaint names the item by its id, or else by its place in the list, from 0."""
    records = []
    for number, item in enumerate(items):
        try:
            records.append(model.model_validate(item))
        except ValidationError as error:
            name, fault = item.get("id", number) if isinstance(item, dict) else number, error.errors()[0]
            reason = "is missing" if fault["type"] == "missing" else fault["msg"].removeprefix("Value error, ")
            where = ".".join(map(str, fault["loc"]))
            raise UserError(f"{path}: {kind} {name}: {where}{': ' * bool(where)}{reason}") from None
    return records
