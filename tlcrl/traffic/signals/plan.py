"""A signal's plan as a traffic engineer reads it: stages, the transitions between them, and intergreen times."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from tlcrl.traffic.signals import intergreens
from tlcrl.traffic.signals.intergreens import Change
from tlcrl.traffic.signals.programs import DARK, Link, Program, rights, showing
from tlcrl.traffic.signals.stages import LONGEST_YELLOW, Cycle, cycles_of

_SHORTEST_YELLOW = 2.0


@dataclass(frozen=True, eq=False)
class Plan:
    """Times are in seconds. Tables of [links, links] go from the link that ends to the one that starts."""

    id: str  # of the program
    links: tuple[Link, ...]
    greens: tuple[str, ...]  # the stages as SUMO states, one letter per link; these are the signal's actions
    order: tuple[int, ...]  # one cycle of the plan, in which a stage may come twice
    durations: tuple[float, ...]  # by stage
    min_durations: tuple[float, ...]
    states: Mapping[str, np.ndarray]  # all that the program shows, and by link the least time since its green
    yellow: np.ndarray  # [links]; 0 for a crossing
    red_amber: np.ndarray  # [links]
    walk: np.ndarray  # [links]: the green that walkers need
    all_red: float
    get_ready: float  # the red-amber that follows the all-red; any more of it overlaps
    clearance: np.ndarray  # [links, links]: from the end of yellow; NaN for links that do not conflict
    walkers_clearance: np.ndarray  # [links, links]: from the end of green, whatever the yellow and all-red
    changes: Mapping[tuple[int, int], Change] = field(default_factory=dict)
    notes: tuple[str, ...] = ()  # what the user should know about this reading

    @property
    def unserved(self) -> list[int]:
        return _unserved(self.links, self.greens)

    def head_starts(self, stage: int, starting: np.ndarray) -> np.ndarray:
        """[links]: how long before their foes among the `starting` links the plan lets each into this stage."""
        opening = next((change for (_, new), change in self.changes.items() if new == stage), None)
        if opening is None or not opening.leads[opening.leads > 0].size:
            return np.zeros(len(starting))
        ahead = np.where(_foes(self.links) & starting, opening.leads[:, None] - opening.leads, 0)
        return np.fmax.reduce(ahead, axis=1, initial=0)


def read_plan(programs: Sequence[Program], links: Sequence[Link], unused: Collection[int] = ()) -> Plan | None:
    """From the first program, or None if that is switched off.

    If it leaves out links other than the `unused` ones, the other programs lend their stages.
    """
    own, *spare = (cycle for program in programs for cycle in cycles_of(program, links))
    exists = np.array([link.exists for link in links])
    if all(showing(phase.state, DARK)[exists].all() for phase in own.phases.values()):
        return None
    cycles = [own, *_lenders(own, spare, links, unused)]
    if len(_greens(cycles)) == 1 and not set(_unserved(links, _greens(cycles))).difference(unused):
        _add_hold(own, exists)
    for cycle in cycles:
        cycle.repair()
    plan = _measure(cycles, tuple(links))
    repairs = sorted({repair for cycle in cycles for repair in cycle.repairs})
    notes = [f"its program has times that no real signal has, so {', '.join(repairs)}"] if repairs else []
    if lent := dict.fromkeys(f"'{cycle.id}'" for cycle in cycles[1:]):
        notes.append(f"its cycle leaves out some links, so further stages are taken from program {', '.join(lent)}")
    return replace(plan, notes=(*notes, *plan.notes))


def plan_of_stages(
    program: str, links: Sequence[Link], stages: Mapping[str, tuple[float, float]], yellow: float, all_red: float
) -> Plan:
    """For a program that states its times itself. `stages` gives each state's duration and least duration."""
    size, greens = len(links), tuple(stages)
    yellows = np.array([0 if link.is_crossing else yellow or link.usual_yellow for link in links], float)
    unknown = np.full((size, size), np.nan)
    clearance, for_walkers = _clearances(links, greens, unknown, unknown, yellows, all_red)
    durations, least = zip(*stages.values(), strict=True)
    walk = np.array([link.walking_time for link in links], float)
    return Plan(
        *(
            program,
            tuple(links),
            greens,
            tuple(range(len(greens))),
            durations,
            least,
            dict.fromkeys(greens, np.zeros(size)),
        ),
        *(yellows, np.zeros(size), walk, all_red, 0, clearance, for_walkers),
    )


def _greens(cycles: Sequence[Cycle]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(state for cycle in cycles for state in cycle.stages.values()))


def _unserved(links: Sequence[Link], greens: Sequence[str]) -> list[int]:
    """A stop sign, `s`, lets traffic go too."""
    return [i for i, link in enumerate(links) if link.exists and not any(state[i] in "GgoOs" for state in greens)]


def _lenders(own: Cycle, spare: Sequence[Cycle], links: Sequence[Link], unused: Collection[int]) -> Iterator[Cycle]:
    taken = [own]

    def missing(cycles: Sequence[Cycle]) -> set[int]:
        return set(_unserved(links, _greens(cycles))).difference(unused)

    if missing(taken):
        # Programs of one stage each are the stages of one plan, between which their author switches.
        siblings = [cycle for cycle in spare if len(cycle.stages) == 1] if len(own.stages) <= 1 else []
        for cycle in (*siblings, *reversed(spare)):
            is_new = _greens([*taken, cycle]) != _greens(taken)
            if is_new and (cycle in siblings or missing([*taken, cycle]) < missing(taken)):
                taken.append(cycle)
                yield cycle


def _add_hold(cycle: Cycle, exists: np.ndarray) -> None:
    """A ramp meter: with one stage that serves everyone, the program's red is the other choice."""
    for node, phase in cycle.phases.items():
        if showing(phase.state, "r")[exists].all():
            cycle.stages[node] = phase.state
            return


def _measure(cycles: Sequence[Cycle], links: tuple[Link, ...]) -> Plan:
    greens = _greens(cycles)
    phases = [
        [cycle.phases[node] for cycle in cycles for node, state in cycle.stages.items() if state == green]
        for green in greens
    ]
    shown = np.max([intergreens.yellows(cycle) for cycle in cycles], axis=0)
    yellow, notes = _yellows(shown, links)
    red_amber = np.max([intergreens.red_ambers(cycle) for cycle in cycles], axis=0).clip(max=LONGEST_YELLOW)
    all_red, pause = np.max([intergreens.pauses(cycle) for cycle in cycles], axis=0).tolist()
    starts, promotions = np.fmax.reduce([intergreens.gaps(cycle) for cycle in cycles])
    # A yellow that was too short is made longer, and the red after it is kept.
    spent = np.where(shown > 0, np.minimum(shown, yellow), yellow)
    states = {state: ages for cycle in reversed(cycles) for state, ages in intergreens.reds(cycle).items()}
    clearance, for_walkers = _clearances(links, states, starts, promotions, spent, pause)
    longest_green = np.max([intergreens.greens(cycle) for cycle in cycles], axis=0)

    changes: dict[tuple[int, int], Change] = {}
    for cycle in cycles:
        for old, new, change in intergreens.changes(cycle):
            if old != new:
                changes.setdefault((greens.index(old), greens.index(new)), change)
    order = [greens.index(state) for state in cycles[0].stages.values()]
    order += [stage for stage in range(len(greens)) if stage not in order]
    return Plan(
        id=cycles[0].id,
        links=links,
        greens=greens,
        order=tuple(stage for place, stage in enumerate(order) if stage != order[(place + 1) % len(order)]) or (0,),
        durations=tuple(max(phase.duration for phase in each) for each in phases),
        min_durations=tuple(max(phase.min_duration for phase in each) for each in phases),
        states=states,
        yellow=yellow,
        red_amber=red_amber,
        walk=np.minimum([link.walking_time for link in links], longest_green),
        all_red=all_red,
        get_ready=pause - all_red,
        clearance=clearance,
        walkers_clearance=for_walkers,
        changes=changes,
        notes=notes,
    )


def _yellows(shown: np.ndarray, links: Sequence[Link]) -> tuple[np.ndarray, tuple[str, ...]]:
    """A link to which the program gives no yellow gets the longest that another has."""
    is_possible = (shown >= _SHORTEST_YELLOW) & (shown <= LONGEST_YELLOW)
    usual = np.array([link.usual_yellow for link in links], float)
    others = shown[is_possible].max() if is_possible.any() else usual
    for_vehicles = np.array([not link.is_crossing for link in links])
    yellow = np.select([~for_vehicles, is_possible, shown == 0], [0, shown, others], usual)
    replaced = for_vehicles & ~is_possible & (shown > 0)
    pairs = sorted(set(zip(shown[replaced], yellow[replaced], strict=True)))
    return yellow, tuple(
        f"its yellow of {old:g} s does not suit the speed limit, and becomes {new:g} s" for old, new in pairs
    )


def _clearances(
    links: Sequence[Link],
    states: Collection[str],
    starts: np.ndarray,
    promotions: np.ndarray,
    yellow: np.ndarray,
    pause: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Two links conflict if the plan never lets both go, or if their paths meet and it keeps them apart somewhere."""
    exists = np.array([link.exists for link in links])
    shown = np.array([rights(state) for state in states])
    is_open, foes = shown > 0, _foes(links)
    apart = ~(is_open.T @ is_open)
    # The second has priority only while the first is stopped, as with a turn that is first permitted, then protected.
    protected = foes & ~(is_open.T @ (is_open & (shown == shown.max(axis=0))))
    conflict = (apart | protected | (foes & ~np.isnan(starts))) & np.outer(exists, exists)
    np.fill_diagonal(conflict, False)

    measured = np.where(conflict, (starts - yellow[:, None]).clip(0), np.nan)
    # Where the plan gives a pair no time: its all-red, and for foes that it keeps apart the longest after that link.
    longest = np.fmax.reduce(np.where(foes, measured, np.nan), axis=1, initial=0)
    by_rule = np.maximum(pause, np.where(foes & apart, longest[:, None], 0))
    clearance = np.fmax(np.where(np.isnan(measured), by_rule, measured), promotions - yellow[:, None])
    clearance = np.where(conflict, clearance, np.nan)

    # Walkers get the plan's time, and where it gives none, the time to reach the other side.
    walking = np.array([link.walking_time for link in links], float)[:, None]
    for_walkers = np.where(starts > 0, np.minimum(starts, walking), walking) * (foes & conflict)
    is_crossing = np.array([link.is_crossing for link in links])[:, None]
    return clearance, np.fmax(for_walkers, np.where(is_crossing, clearance, 0))


def _foes(links: Sequence[Link]) -> np.ndarray:
    foes = np.array([[other in link.foes for other in range(len(links))] for link in links])
    return foes | foes.T
