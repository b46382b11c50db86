"""An episode's traffic measures, from SUMO's own output files."""

import xml.etree.ElementTree as ET
from pathlib import Path

import numpy as np


def measure_trips(tripinfo: Path, statistics: Path, seconds: float) -> dict[str, float]:
    """Every vehicle that was due counts: arrived, still driving or never inserted."""
    names = ("timeLoss", "departDelay", "waitingTime", "arrival")
    rows = [[trip.attrib[name] for name in names] for trip in ET.parse(tripinfo).iterfind("tripinfo")]
    lost, kept_out, waited, arrival = np.array(rows or [["0", "0", "0", "-1"]], dtype=float).T
    delay = lost + kept_out
    counts = {element.tag: element.attrib for element in ET.parse(statistics).getroot()}
    return {
        "delay": float(delay.mean()),
        "delay_p95": float(np.percentile(delay, 95)),
        "delay_max": float(delay.max()),
        "waiting_time": float(waited.mean()),
        "vehicles": len(rows),
        "throughput": int((arrival >= 0).sum()),
        "queue": float(waited.sum() / seconds) if seconds else 0.0,
        "teleports": int(counts["teleports"]["total"]),
        "collisions": int(counts["safety"]["collisions"]),
        "emergency_stops": int(counts["safety"]["emergencyStops"]) + int(counts["safety"]["emergencyBraking"]),
    }
