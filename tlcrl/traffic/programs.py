"""Reads the greens and the times between them out of a signal's own program."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

GREEN = "Gg"
YELLOW = "yY"
_RIGHT_OF_WAY = {"G": 2, "g": 1}
_USUAL_YELLOW = 3.0  # for programs that show none
_LONGEST_ALL_RED = 5.0  # a longer phase in which some links stay green is a green of its own


@dataclass(frozen=True)
class Program:
    greens: tuple[str, ...]  # SUMO states, one letter per link; these are the signal's actions
    yellow: float
    all_red: float
    clearance: float  # from a crossing turning red until the vehicles' yellow


def read_program(phases: Sequence[tuple[str, float]], crossings: Collection[int] = ()) -> Program:
    """`phases` are states and durations; `crossings` are the links for pedestrians."""
    greens: list[str] = []
    longest = {"yellow": 0.0, "all_red": 0.0, "clearance": 0.0}
    kinds = [_kind(phases[index - 1][0], *phase, crossings) for index, phase in enumerate(phases)]
    if "green" not in kinds:
        return Program((), 0, 0, 0)
    first = kinds.index("green")
    spent = 0.0
    for index in (*range(first, len(phases)), *range(first)):
        (state, duration), kind = phases[index], kinds[index]
        spent = duration + (spent if kind == kinds[index - 1] else 0)
        if kind != "green":
            # Links may turn yellow one after the other, so consecutive yellows do not add up.
            longest[kind] = max(longest[kind], _yellow_time(phases, index) if kind == "yellow" else spent)
        elif state not in greens:
            greens.append(state)

    for state, _ in phases:  # some programs serve a link only while another shows yellow
        if any(
            light in GREEN and all(green[link] not in GREEN for green in greens) for link, light in enumerate(state)
        ):
            greens.append("".join("r" if light in YELLOW + "u" else light for light in state))
    if len(greens) == 1:  # a ramp meter: the choice is between green and red
        greens.append("".join("r" if light in GREEN else light for light in greens[0]))
        longest["all_red"] = 0
    return Program(tuple(greens), longest["yellow"] or _USUAL_YELLOW, longest["all_red"], longest["clearance"])


def right_of_way(light: str) -> int:
    """0 for stop, 1 for a permissive green and 2 for a protected one."""
    return _RIGHT_OF_WAY.get(light, 0)


def _kind(previous: str, state: str, duration: float, crossings: Collection[int]) -> str:
    if any(light in YELLOW for light in state):
        return "yellow"
    if "u" in state:  # red and yellow together, just before green
        return "all_red"
    changes = [right_of_way(now) - right_of_way(before) for before, now in zip(previous, state, strict=True)]
    lost = {link for link, change in enumerate(changes) if change < 0}
    after_yellow = any(light in YELLOW for light in previous)
    starts = any(now in GREEN and before not in GREEN for before, now in zip(previous, state, strict=True))
    if lost and lost.issubset(crossings) and not after_yellow and not starts:  # turning vehicles may gain priority
        return "clearance"
    if not any(light in GREEN for light in state):
        return "all_red"
    return "all_red" if after_yellow and max(changes) <= 0 and duration <= _LONGEST_ALL_RED else "green"


def _yellow_time(phases: Sequence[tuple[str, float]], index: int) -> float:
    """The longest that any link stays yellow from this phase on."""
    links, total = set(range(len(phases[index][0]))), 0.0
    for state, duration in (*phases[index:], *phases[:index]):
        links = {link for link in links if state[link] in YELLOW}
        if not links:
            break
        total += duration
    return total
