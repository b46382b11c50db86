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
from tlcrl.inspection.streets import Streets
from tlcrl.runs.assembly import make_environment
from tlcrl.traffic.environment import TrafficEnvironment
from tlcrl.traffic.roads import Signal
from tlcrl.traffic.scenarios.base import Scenario
from tlcrl.traffic.scenarios.files import InputFile, clock
from tlcrl.traffic.signals import Rules
from tlcrl.traffic.survey import through_junction

_PICTURES = (".png", ".pdf", ".svg")
_SEED = 2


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
        lines = [f"{title}: {len(signals)} of {everywhere} signals controlled", *_demand(scenario)]
        for number, signal in enumerate(signals, 1):
            lines += ["", *_signal(number, signal, env.rules)]
        if picture:
            streets = Streets(env.api)
            paths = {signal.id: _paths(env.api, signal, streets) for signal in signals[:MOST_DETAILED]}
            picture.parent.mkdir(parents=True, exist_ok=True)
            draw_scenario(title, streets, env.roads, paths).savefig(picture)
            lines += ["", f"Drew {picture}"]
            if len(signals) > MOST_DETAILED:
                lines[-1] += f", with the greens of the first {MOST_DETAILED} signals. env.signals=[a,b] picks others."
    return "\n".join(lines)


def _demand(scenario: Scenario) -> Iterator[str]:
    layout = scenario.layout()
    end = "until the streets are empty" if layout.end is None else f"to {clock(layout.end)}"
    yield f"Episode: from {clock(layout.begin)} {end}, in steps of {layout.step_length:g} s"
    with tempfile.TemporaryDirectory(prefix="tlcrl-") as scratch:
        for evaluation, purpose in ((False, "Training"), (True, "Evaluation")):
            paths = (*scenario.routes(_SEED + evaluation, evaluation, Path(scratch)), *layout.additional)
            files = [member for path in paths for member in InputFile(path, "the scenario").family()]
            counts = sum((file.demand for file in files), Counter[str]())
            listed = ", ".join(f"{count:,} {tag}{'s' * (count != 1)}" for tag, count in counts.items()) or "none"
            if counts:
                first, last = min(file.first for file in files), max(file.last for file in files)
                listed += f", departing from {clock(first)} {'onwards' if last == inf else f'to {clock(last)}'}"
            yield f"{purpose} demand: {listed}"
    if "--scale" in layout.options:
        yield f"Demand is scaled by {layout.options[layout.options.index('--scale') + 1]}"
    if not scenario.holds_out_demand():
        yield "Evaluation repeats training trips. env.eval_route_files gives it others."


def _signal(number: int, signal: Signal, rules: Rules) -> Iterator[str]:
    program = signal.program
    yellow = program.yellow if rules.yellow is None else rules.yellow
    all_red = program.all_red if rules.all_red is None else rules.all_red
    crossings = f", {len(signal.crossings)} crossings" if signal.crossings else ""
    yield f"{number}  {signal.id}"
    size = f"{len(signal.lanes)} lanes, {len(signal.movements)} movements{crossings}"
    yield f"   {size}; yellow {yellow:g} s, all-red {all_red:g} s"
    for index, green in enumerate(program.greens):
        yield f"   green {index}: {green}"


def _paths(api: Any, signal: Signal, streets: Streets) -> list[list[np.ndarray]]:
    def through(start: str, end: str, via: str) -> np.ndarray:
        if start.startswith(":"):  # from a kerb onto a crossing
            return streets.shapes[end]
        inside = [streets.shapes[lane] for lane in through_junction(api, via)]
        return np.concatenate([streets.shapes[start][-1:], *inside, streets.shapes[end][:1]])

    return [[through(*way) for way in link] for link in api.trafficlight.getControlledLinks(signal.id)]
