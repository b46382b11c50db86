"""A user's SUMO input files: checked, summarised, and made fit for many jobs to read at once."""

import functools
import gzip
import hashlib
import re
import shutil
import xml.sax
import zlib
from array import array
from collections import Counter
from collections.abc import Iterator, Mapping
from math import inf
from pathlib import Path
from types import MappingProxyType
from typing import Any, BinaryIO, cast
from xml.etree import ElementTree
from xml.sax.saxutils import XMLGenerator

from tlcrl.errors import UserError
from tlcrl.traffic.cache import cached

Copies = Mapping[Path, Path]  # files that are read in place of the ones named
NO_COPIES: Copies = MappingProxyType({})
DISCARD = "NUL"  # SUMO's name for an output that is thrown away
_OUTPUTS = {"timedEvent": "dest", "calibrator": "output"} | dict.fromkeys(
    (
        *("inductionLoop", "instantInductionLoop", "laneAreaDetector", "entryExitDetector"),
        *("e1Detector", "e2Detector", "e3Detector", "edgeData", "laneData", "routeProbe", "vTypeProbe"),
    ),
    "file",
)
_OUTPUT_PARAMETERS = ("file", "device.ssm.file", "device.toc.file")
_REFERENCES = {
    "include": "href",
    **dict.fromkeys(("calibrator", "rerouter", "variableSpeedSign"), "file"),
    **dict.fromkeys(("edgeData", "laneData"), "edgesFile"),
}
_TRAVELLERS = ("vehicle", "trip", "person", "container")
_FLOWS = ("flow", "personFlow", "containerFlow")
_JOURNEY = ("route", "edges", "from", "via", "to", "fromTaz", "toTaz", "period", "number", "vehsPerHour", "perHour")
_EDGE_ATTRIBUTES = {"edge": ("id",), "route": ("edges",), **dict.fromkeys(("trip", "flow"), ("from", "via", "to"))}
# SUMO splits paths at commas, expands ${...} and %20, and reads accents according to the locale.
_PLAIN_PATH = re.compile(r"[\w/.+-]+", re.ASCII)
_CLOCK = re.compile(r"(?:(\d+):)?(\d+):(\d+):(\d+(?:\.\d*)?)|\+?((?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d\d?)?)")


def seconds(time: str) -> float | None:
    """A time as SUMO writes it: seconds, h:m:s or d:h:m:s. None for anything else, such as -1 or `triggered`."""
    match = _CLOCK.fullmatch(time.strip())
    return match and sum(float(n or 0) * unit for n, unit in zip(match.groups(), (86400, 3600, 60, 1, 1), strict=True))


def clock(time: float) -> str:
    minutes, second = divmod(int(time), 60)
    return f"{minutes // 60:02}:{minutes % 60:02}:{second:02}"


def read_xml(path: Path, handler: xml.sax.ContentHandler) -> None:
    """Stream a file, gzipped or not, through `handler`."""
    try:
        with _open(path) as file:
            xml.sax.parse(file, handler)
    except xml.sax.SAXParseException as error:
        reason = f"{error.getMessage()} at line {error.getLineNumber()}"
        raise UserError(f"{path} is truncated or is not XML: {reason}") from None
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise UserError(f"{path} is truncated or damaged: {error}") from None
    except (LookupError, ValueError) as error:
        raise UserError(f"{path} cannot be decoded ({error}). Save it as UTF-8.") from None


def _open(path: Path) -> BinaryIO:
    with path.open("rb") as file:
        zipped = file.read(2) == b"\x1f\x8b"  # like SUMO, go by the contents and not by the name
    return cast(BinaryIO, gzip.open(path) if zipped else path.open("rb"))


def readable(path: Path, named_by: object, copies: Copies = NO_COPIES) -> Path:
    """Where the file that `path` names is read."""
    path = copies.get(path, path).expanduser().resolve()
    try:
        path.open("rb").close()
    except OSError as error:
        raise UserError(f"{path}, named by {named_by}, cannot be read: {error.strerror}") from None
    return path


class InputFile(xml.sax.ContentHandler):
    """What one pass over a file finds. `path` names it, `source` is where it is read, and SUMO is given `usable`."""

    def __init__(
        self,
        path: Path,
        named_by: object,
        copies: Copies = NO_COPIES,
        *,
        is_xml: bool = True,
        within: tuple[Path, ...] = (),
    ) -> None:
        super().__init__()
        self.path, self.source = path.expanduser(), readable(path, named_by, copies)
        if self.source in within:
            raise UserError(f"{self.path} includes itself")
        self.root = ""
        self.root_attributes: Mapping[str, str] = {}
        self.demand: Counter[str] = Counter()  # elements, by tag
        self.first, self.last = inf, -inf  # of the departures
        self.is_sorted = True  # by departure
        # Of each entry that is the same under every seed: when it first and last departs, and a hash of the journey.
        self.fixed_departures, self.fixed_journeys = array("d"), array("q")
        self.edges: set[str] = set()  # those that a network defines, or that demand uses
        self.programs: set[tuple[str, str]] = set()  # signal and program ids
        self.stamp = _stamp(self.source)
        self._latest_start = 0.0
        self._is_in_fixed_entry = False
        self._references: dict[str, InputFile] = {}
        self._copies, self._within, self._writes = copies, (*within, self.source), False
        if is_xml:
            read_xml(self.source, self)

    def startElement(self, name: str, attrs: Any) -> None:
        if not self.root:
            self.root, self.root_attributes = name, dict(attrs)
        if name in _TRAVELLERS:
            depart = seconds(attrs.get("depart", ""))
            self._count(name, attrs, depart, depart, repeats=True)
        elif name in _FLOWS:
            is_random = "probability" in attrs or attrs.get("period", "").startswith("exp")
            self._count(
                name, attrs, seconds(attrs.get("begin", "")), seconds(attrs.get("end", "")), repeats=not is_random
            )
        elif name == "interval" and self.root == "routes" and (begin := seconds(attrs.get("begin", ""))) is not None:
            self._note_start(begin)
        elif name == "tlLogic":
            self.programs.add((attrs.get("id", ""), attrs.get("programID", "")))
        if self._is_in_fixed_entry and (journey := [attrs.get(key) for key in _JOURNEY if key in attrs]):
            self.fixed_journeys[-1] = hash((self.fixed_journeys[-1], *journey))
        for attribute in _EDGE_ATTRIBUTES.get(name if name != "edge" or self.root == "net" else "", ()):
            self.edges.update(attrs.get(attribute, "").split())
        self._writes |= _output_attribute(name, attrs) is not None
        if reference := attrs.get(_REFERENCES.get(name)):
            is_xml = _REFERENCES[name] != "edgesFile"
            self._references[reference] = InputFile(
                self.path.parent / reference, self.path, self._copies, is_xml=is_xml, within=self._within
            )

    def endElement(self, name: str) -> None:
        self._is_in_fixed_entry &= name not in (*_TRAVELLERS, *_FLOWS)

    def _count(self, tag: str, attrs: Any, first: float | None, last: float | None, repeats: bool) -> None:
        self.demand[tag] += 1
        self.first, self.last = min(self.first, first or 0), max(self.last, inf if last is None else last)
        if repeats:
            self._is_in_fixed_entry = True
            self.fixed_departures.extend((first or 0, inf if last is None else last))
            self.fixed_journeys.append(hash((first or 0, last or 0)))
        if first is not None:
            self._note_start(first)

    def _note_start(self, time: float) -> None:
        self.is_sorted &= time >= self._latest_start
        self._latest_start = max(self._latest_start, time)

    def family(self) -> Iterator[InputFile]:
        """This file, and all that it makes SUMO read."""
        yield self
        for file in self._references.values():
            yield from file.family()

    @functools.cached_property
    def usable(self) -> Path:
        """The file itself, or else a copy in the cache that has a plain name, is sorted and discards its outputs."""
        references = {name: str(file.usable) for name, file in self._references.items()}
        if self.is_sorted and not self._writes and not references and _PLAIN_PATH.fullmatch(str(self.source)):
            return self.source
        name = re.sub(r"[^\w.-]", "_", self.path.name.removesuffix(".gz"), flags=re.ASCII)

        def copy(folder: Path) -> None:
            with (folder / name).open("wb") as target:
                if self._writes or references:
                    read_xml(self.source, _Redirected(target, references))
                else:
                    with _open(self.source) as source:
                        shutil.copyfileobj(source, target)
            if not self.is_sorted:
                _sort_by_departure(folder / name)

        key = (name, self.digest, references, self.is_sorted or "by flow", _OUTPUTS, _OUTPUT_PARAMETERS)
        return cached("inputs", key, copy) / name

    @functools.cached_property
    def digest(self) -> str:
        with _open(self.source) as file:
            return hashlib.file_digest(cast(Any, file), "sha256").hexdigest()


_scanned: dict[object, InputFile] = {}


def scanned(path: Path, named_by: object, copies: Copies = NO_COPIES) -> InputFile:
    """All the jobs of a sweep name the same files, so a process reads each once, and again only if it changes."""
    known = _scanned.get(key := (path.absolute(), *copies.items()))
    if known is None or any(file.stamp != _stamp(readable(file.path, named_by, copies)) for file in known.family()):
        known = _scanned[key] = InputFile(path, named_by, copies)
    return known


def _sort_by_departure(path: Path) -> None:
    """SUMO drops an entry that departs before the one above it, and draws drivers in the order of the file."""
    tree, latest, departures = ElementTree.parse(path), 0.0, {}
    root = tree.getroot()
    root[:] = [entry for child in root for entry in (_flows_of(child) if _is_of_flows(child) else [child])]
    for entry in root:
        if entry.tag in (*_TRAVELLERS, *_FLOWS):
            time = seconds(entry.get("depart") or entry.get("begin", ""))
            departures[entry] = latest = latest if time is None else time  # a triggered one keeps its place
    root[:] = sorted(root, key=lambda entry: departures.get(entry, -inf))  # types and routes before their users
    tree.write(path, "utf-8")


def _is_of_flows(entry: ElementTree.Element) -> bool:
    return entry.tag == "interval" and any(child.tag in _FLOWS for child in entry)


def _flows_of(interval: ElementTree.Element) -> Iterator[ElementTree.Element]:
    """An interval only lends its times to the flows within it, which must be sorted among all others."""
    for entry in interval:
        if entry.tag in _FLOWS:
            entry.attrib = {
                key: interval.attrib[key] for key in ("begin", "end") if key in interval.attrib
            } | entry.attrib
        yield entry


def _stamp(path: Path) -> tuple[int, ...]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _output_attribute(tag: str, attributes: Any) -> str | None:
    if tag == "param":
        return "value" if attributes.get("key") in _OUTPUT_PARAMETERS else None
    return _OUTPUTS[tag] if tag in _OUTPUTS and _OUTPUTS[tag] in attributes else None


class _Redirected(XMLGenerator):
    def __init__(self, target: BinaryIO, references: Mapping[str, str]) -> None:
        super().__init__(target, "utf-8", short_empty_elements=True)
        self._references = references

    def startElement(self, name: str, attrs: Any) -> None:
        changed: Any = dict(attrs)
        if output := _output_attribute(name, attrs):
            changed[output] = DISCARD
        if reference := attrs.get(_REFERENCES.get(name)):
            changed[_REFERENCES[name]] = self._references[reference]
        super().startElement(name, changed)
