"""A scenario in words and as a picture, as the environment itself sees it."""

import contextlib
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from math import inf
from pathlib import Path
from typing import Any, cast

import numpy as np

from tlcrl.composition import compose
from tlcrl.errors import UserError
from tlcrl.inspection.picture import MOST_DETAILED, draw_scenario
from tlcrl.inspection.signal_sheet import describe_signal
from tlcrl.inspection.streets import Streets
from tlcrl.runs.assembly import make_environment
from tlcrl.traffic.environment import TrafficEnvironment
from tlcrl.traffic.junctions import elements, is_crossing, through_junction
from tlcrl.traffic.roads import Signal
from tlcrl.traffic.scenarios.base import Scenario
from tlcrl.traffic.scenarios.files import InputFile, clock

_PICTURES = (".png", ".pdf", ".svg")
_SEED = 2
_BUILT_IN_TYPES = {
    "DEFAULT_VEHTYPE": "passenger",
    "DEFAULT_BIKETYPE": "bicycle",
    "DEFAULT_TAXITYPE": "taxi",
    "DEFAULT_RAILTYPE": "rail",
}


def describe(overrides: Sequence[str], picture: Path | None) -> str:
    if picture and picture.suffix not in _PICTURES:
        raise UserError(f"picture={picture}: should end in {', '.join(_PICTURES)}, or be none")
    settings = compose("agent=random", *overrides)
    scenario, name = settings.env, settings.config["env"]["name"]
    if not isinstance(scenario, Scenario):
        raise UserError(f"env={name} is not a traffic scenario")
    title = scenario.title() or name

    with contextlib.closing(cast(TrafficEnvironment, make_environment(settings))) as env:
        env.reset(_SEED)
        signals, everywhere = env.roads.signals, env.api.trafficlight.getIDCount()
        lines = [f"{title}: {len(signals)} of {everywhere} signals controlled", *_demand(scenario, env.tick)]
        detectors = _detectors(env.api)
        counts = Counter(kind for kind, _, _ in detectors)
        lines.append(f"Detectors: {_listed(counts)}")
        for number, (signal, timing) in enumerate(zip(signals, env.timings, strict=True), 1):
            lanes = {lane for movement in signal.movements for lane in movement.incoming}
            own = [f"{name} ({kind})" for kind, name, lane in detectors if lane in lanes]
            lines += ["", f"{number}  {signal.id}", *(f"   {line}" for line in describe_signal(signal, timing, own))]
        if picture:
            streets = env.call(Streets)
            paths = {signal.id: _paths(env.api, signal, streets) for signal in signals[:MOST_DETAILED]}
            picture.parent.mkdir(parents=True, exist_ok=True)
            draw_scenario(title, streets, env.roads, paths).savefig(picture)
            lines += ["", f"Drew {picture}"]
            if len(signals) > MOST_DETAILED:
                lines[-1] += f", with the greens of the first {MOST_DETAILED} signals. env.signals=[a,b] picks others."
    return "\n".join(lines)


def _demand(scenario: Scenario, step: float) -> Iterator[str]:
    layout = scenario.layout()
    end = "until the streets are empty" if layout.end is None else f"to {clock(layout.end)}"
    yield f"Episode: from {clock(layout.begin)} {end}, in steps of {step:g} s"
    with tempfile.TemporaryDirectory(prefix="tlcrl-") as scratch:
        for evaluation, purpose in ((False, "Training"), (True, "Evaluation")):
            paths = (*scenario.routes(_SEED + evaluation, evaluation, Path(scratch)), *layout.additional)
            files = [member for path in paths for member in InputFile(path, "the scenario").family()]
            counts = sum((file.demand for file in files), Counter[str]())
            listed = _listed(counts)
            if counts:
                first, last = min(file.first for file in files), max(file.last for file in files)
                listed += f", departing from {clock(first)} {'onwards' if last == inf else f'to {clock(last)}'}"
            yield f"{purpose} demand: {listed}"
            if not evaluation:
                classes = _vehicle_classes(paths)
    yield f"Vehicle classes: {', '.join(classes) or 'none'}"
    if "--scale" in layout.options:
        yield f"Demand is scaled by {layout.options[layout.options.index('--scale') + 1]}"
    if not scenario.holds_out_demand():
        yield "Evaluation repeats training trips. env.eval_route_files gives it others."


def _listed(counts: Counter[str]) -> str:
    return ", ".join(f"{count:,} {kind}{'s' * (count != 1)}" for kind, count in counts.items()) or "none"


def _vehicle_classes(paths: Sequence[Path]) -> list[str]:
    """Those that the demand uses, the one in most of its entries first."""
    classes = {"": "pedestrian", **_BUILT_IN_TYPES}
    members: dict[str, list[str]] = {}
    used: Counter[str] = Counter()
    unclaimed: list[str] = []  # the types since the last distribution; an element ends after those inside it
    tags = ("vType", "vTypeDistribution", "vehicle", "trip", "flow", "person", "personFlow")
    for element in elements(paths, tags):
        name = element.get("id", "")
        if element.tag == "vType":
            classes[name] = element.get("vClass", "passenger")
            unclaimed.append(name)
        elif element.tag == "vTypeDistribution":
            inside = unclaimed[len(unclaimed) - len(element.findall("vType")) :]
            members[name] = [*inside, *element.get("vTypes", "").split()]
        else:
            used["" if element.tag.startswith("person") else element.get("type", "DEFAULT_VEHTYPE")] += 1
    types = (member for name, _ in used.most_common() for member in members.get(name, [name]))
    return list(dict.fromkeys(classes[name] for name in types if name in classes))


def _detectors(api: Any) -> list[tuple[str, str, str]]:
    """The kind, id and lane of each, apart from those that SUMO lays for its actuated programs."""
    kinds = {"induction loop": api.inductionloop, "area detector": api.lanearea}
    found = [(kind, name, domain.getLaneID(name)) for kind, domain in kinds.items() for name in domain.getIDList()]
    found += [("entry-exit detector", name, "") for name in api.multientryexit.getIDList()]
    return [detector for detector in found if not detector[1].startswith("TLS")]


def _paths(api: Any, signal: Signal, streets: Streets) -> list[list[np.ndarray]]:
    def through(start: str, end: str, via: str) -> np.ndarray:
        if is_crossing(start) or is_crossing(end):
            return streets.shapes[end] if is_crossing(end) else streets.shapes[start][::-1]
        inside = [streets.shapes[lane] for lane in through_junction(api, via)]
        return np.concatenate([streets.shapes[start][-1:], *inside, streets.shapes[end][:1]])

    return [[through(*way) for way in link] for link in api.trafficlight.getControlledLinks(signal.id)]
