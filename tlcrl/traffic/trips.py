"""An episode's traffic measures and warnings, from SUMO's own output files."""

import logging
import re
import xml.etree.ElementTree as ET
from collections import defaultdict
from collections.abc import Collection, Iterator
from html import unescape
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np

_COLUMNS = (b"id", b"depart", b"departDelay", b"arrival", b"duration", b"waitingTime", b"timeLoss", b"vaporized")
_PARTICULARS = re.compile(r"'[^']*'|-?\d[\d.:]*")
_shown: set[str] = set()


def measure_trips(
    tripinfo: Path, statistics: Path, seconds: float, tick: float, pending: Collection[str]
) -> dict[str, float]:
    """Every vehicle that was due counts: arrived, still driving or never inserted.

    `pending` are those that wait to be inserted. SUMO also lists a vehicle that waits for a passenger or for a train to
    split, as late since time 0, though it has no time to be late for.
    """
    rows = [
        (float(lost), float(late), float(driven), float(waited), not removal and not arrival.startswith(b"-"))
        for name, depart, late, arrival, driven, waited, lost, removal in _trips(tripinfo)
        if not depart.startswith(b"-") or float(late) <= tick or unescape(name.decode()) in pending
    ]
    lost, kept_out, driven, waited, has_arrived = np.array(rows or [(0, 0, 0, 0, False)], dtype=float).T
    delay = lost + kept_out
    counts = {element.tag: element.attrib for element in ET.parse(statistics).getroot()}
    return {
        "delay": float(delay.mean()),
        "delay_p95": float(np.percentile(delay, 95)),
        "delay_max": float(delay.max()),
        "travel_time": float((kept_out + driven).mean()),  # from when it was due until it arrived or the episode ended
        "waiting_time": float(waited.mean()),
        "vehicles": len(rows),
        "throughput": int(has_arrived.sum()),
        "queue": float(waited.sum() / seconds) if seconds else 0.0,
        "teleports": int(counts["teleports"]["total"]),
        "collisions": int(counts["safety"]["collisions"]),
        "emergency_stops": int(counts["safety"]["emergencyStops"]) + int(counts["safety"]["emergencyBraking"]),
    }


def _trips(tripinfo: Path) -> Iterator[tuple[bytes, ...]]:
    """An XML parser would take a twentieth of a small network's episode. SUMO writes a trip a line, quotes escaped."""
    getters: dict[int, Any] = {}  # by the number of attributes, some of which are optional
    for line in tripinfo.read_bytes().split(b"\n"):
        if line.startswith(b"    <tripinfo "):
            parts = line.split(b'"')
            if len(parts) not in getters:
                names = [part.split()[-1].removesuffix(b"=") for part in parts[:-1:2]]
                getters[len(parts)] = itemgetter(*(2 * names.index(name) + 1 for name in _COLUMNS))
            yield getters[len(parts)](parts)


def is_complete(path: Path) -> bool:
    """SUMO says nothing when the disk is full, but its file then lacks the closing tag."""
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - 32, 0))
        return bool(re.search(rb"\n</(tripinfos|statistics|tlsStates)>\s*\Z", file.read()))


def show_warnings(log: Path) -> None:
    """Each kind once in a process, whichever vehicle, place or time it is about."""
    by_kind = defaultdict(list)
    for warning in re.findall(r"^Warning: (.*)", log.read_text(errors="replace"), re.MULTILINE):
        by_kind[_PARTICULARS.sub("", warning)].append(warning)
    for kind, (first, *others) in by_kind.items():
        if kind not in _shown:
            _shown.add(kind)
            logging.getLogger(__name__).warning("SUMO: %s%s", first, f" ({len(others)} more like it)" * bool(others))
