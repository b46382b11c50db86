"""One signal in words: its movements, stages and intergreens, as the environment will run them."""

from collections.abc import Iterator, Sequence

import numpy as np

from tlcrl.traffic.roads import Signal
from tlcrl.traffic.signals.max_red import Lookahead
from tlcrl.traffic.signals.timing import Timing


def describe_signal(signal: Signal, timing: Timing, detectors: Sequence[str]) -> Iterator[str]:
    plan, rules = signal.program, timing.rules
    crossings = sum(link.crossing > 0 for link in plan.links)
    size = f"{len(signal.lanes)} lanes, {len(signal.movements)} movements{f', {crossings} crossings' * bool(crossings)}"
    exists = np.array([link.speed > 0 for link in plan.links])
    times = [f"yellow {_span(timing.yellow[exists] * rules.tick)}"]
    times.append(f"all-red {plan.all_red if rules.all_red is None else rules.all_red:g} s")
    if timing.red_amber.any():
        times.append(f"red-amber {_span(timing.red_amber[timing.red_amber > 0] * rules.tick)}")
    yield f"Program '{plan.id}': {size}; {', '.join(times)}"
    yield from (f"Note: {note}." for note in plan.notes)

    yield "Movements"
    for number, movement in enumerate(signal.movements, 1):
        yield f"  {number:2}  {movement.name} (link{'s' * (len(movement.links) > 1)} {_numbers(movement.links)})"
    yield f"Stages, in {'this cyclic order: ' + _numbers(plan.order) if rules.cyclic else 'any order'}"
    for stage in range(len(plan.greens)):
        yield from _stage(signal, timing, stage)
    if timing.transitions:
        stages = range(len(plan.greens))
        yield "Seconds from one stage (row) to another (column)"
        ways = [[timing.transitions.get((old, new)) for new in stages] for old in stages]
        yield from _table([[way.length * rules.tick if way else np.nan for way in row] for row in ways], stages)
        yield "Intergreens: seconds from the end of a movement (row) to the start of one that conflicts (column)"
        links = [list(movement.links) for movement in signal.movements]
        longest = [[np.fmax.reduce(timing.intergreen[np.ix_(a, b)], axis=None) for b in links] for a in links]
        np.fill_diagonal(table := np.array(longest) * rules.tick, np.nan)
        yield from _table(table.tolist(), range(1, len(links) + 1))
        yield f"env.max_red can be as low as {Lookahead(timing, links).shortest_possible() * rules.tick:g} s"
    if detectors:
        yield f"Detectors on its approaches: {', '.join(detectors)}"


def _stage(signal: Signal, timing: Timing, stage: int) -> Iterator[str]:
    plan = signal.program
    holds = [timing.hold(old, new) * timing.rules.tick for old, new in timing.transitions if new == stage]
    least = f", here at least {_span(np.array(holds))}" if holds else ""
    yield f"  green {stage}: {plan.greens[stage]}  {plan.durations[stage]:g} s in the plan{least}"
    served = {
        kind: [number for number, movement in enumerate(signal.movements, 1) if movement.rights[stage] == right]
        for kind, right in (("with priority", 2), ("giving way", 1))
    }
    listed = "; ".join(f"{_numbers(numbers)} {kind}" for kind, numbers in served.items() if numbers)
    yield f"    {f'movements {listed}' if listed else 'holds all traffic, as a ramp meter does'}"


def _table(rows: Sequence[Sequence[float]], labels: Sequence[int]) -> Iterator[str]:
    cells = [["." if np.isnan(value) else f"{value:g}" for value in row] for row in rows]
    width = max(2, *(len(cell) for row in cells for cell in row)) + 1
    for label, row in zip(("", *labels), (labels, *cells), strict=True):
        yield f"  {label:>2} {''.join(f'{cell:>{width}}' for cell in row)}"


def _span(seconds: np.ndarray) -> str:
    return " to ".join(dict.fromkeys(f"{value:g}" for value in (seconds.min(), seconds.max()))) + " s"


def _numbers(numbers: Sequence[int]) -> str:
    return ", ".join(map(str, numbers))
