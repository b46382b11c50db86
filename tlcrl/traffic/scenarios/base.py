"""What every traffic scenario provides, and the `env.*` keys that they share."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, ClassVar, Literal, NamedTuple, Self

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, Tag

from tlcrl.config.schema import Count, NonNegative, Positive, Whole, checked


def one_or_many(value: object) -> object:
    """Lets a key that takes a list be given a single item."""
    return value if value is None or isinstance(value, list | tuple) else [value]


def _ids_as_text(value: object) -> object:
    return {str(key): each for key, each in value.items()} if isinstance(value, Mapping) else value


def _name_as_text(value: object) -> object:
    return str(value) if isinstance(value, int | float) else value


def _form(value: object) -> str:
    return "by signal" if isinstance(value, Mapping) else "for all"


# One value, or a mapping by signal id in which `default` stands for the signals that are not named.
type PerSignal[T] = Annotated[
    Annotated[T, Tag("for all")] | Annotated[dict[str, T], BeforeValidator(_ids_as_text), Tag("by signal")],
    Discriminator(_form),
]


def _rising(span: tuple[float, float]) -> tuple[float, float]:
    if span[0] > span[1]:
        raise ValueError("should be [low,high]")
    return span


def _known_classes(weights: dict[str, float]) -> dict[str, float]:
    from sumolib.net.lane import SUMO_VEHICLE_CLASSES  # slow to import

    if unknown := sorted(weights.keys() - SUMO_VEHICLE_CLASSES):
        raise ValueError(f"{unknown[0]} is none of SUMO's classes, such as bus, tram, truck, bicycle or pedestrian")
    return weights


# One number, or a range to draw from for each episode.
type Span = Annotated[
    Annotated[Positive, Tag("number")] | Annotated[tuple[Positive, Positive], AfterValidator(_rising), Tag("range")],
    Discriminator(lambda value: "range" if isinstance(value, list | tuple) else "number"),
]


def drawn(span: Span, rng: np.random.Generator) -> float:
    """A number takes a draw too, so that what is drawn afterwards does not depend on the form."""
    return rng.uniform(*np.broadcast_to(span, 2))


class Size(NamedTuple):
    """Of a network. All but the first are the most that one signal has."""

    signals: int
    movements: int
    greens: int
    lanes: int


@dataclass(frozen=True)
class Layout:
    """The part of a simulation that is the same in every episode."""

    net: Path
    additional: tuple[Path, ...] = ()
    options: tuple[str, ...] = ()  # further SUMO options; none that the environment sets itself, and no outputs
    step_length: float = 1.0
    begin: float = 0.0
    end: float | None = None  # None runs until no vehicle remains or is still due


@checked
class Supervision:
    """Which signals are controlled, under which timing rules, and what they see."""

    signals: Annotated[tuple[Annotated[str, BeforeValidator(str)], ...] | None, BeforeValidator(one_or_many)]
    decision_interval: Positive
    eval_decision_interval: Positive | None = None
    yellow: PerSignal[NonNegative | None]
    all_red: PerSignal[NonNegative | None]
    min_green: PerSignal[NonNegative]
    max_red: PerSignal[Positive | None]
    max_green: PerSignal[Positive | None] = None
    catch_up: PerSignal[NonNegative] = 30
    max_hold: PerSignal[NonNegative] = 15
    interlock: PerSignal[bool] = True
    order: PerSignal[Literal["free", "cyclic"]] = "free"
    program: PerSignal[Annotated[str | None, BeforeValidator(_name_as_text)]] = None
    box: Annotated[Count, Field(le=1000)]
    cell: Positive
    sight: Positive
    priority: Annotated[dict[str, NonNegative], AfterValidator(_known_classes)] | None = None


@checked
class Scenario(Supervision, ABC):
    is_traffic: ClassVar[bool] = True
    # On some networks SUMO's results depend on what the process did before, so each episode gets a fresh one.
    needs_fresh_process: ClassVar[bool] = True

    largest: ClassVar[Size]  # of the networks that it draws, if it does

    step_length: Positive | None = None
    max_steps: Count | None
    warmup: Whole
    teleport: Positive | None
    backend: Literal["libsumo", "traci"]

    @abstractmethod
    def layout(self) -> Layout:
        """Builds or checks the files, and raises UserError if they are unusable."""

    @abstractmethod
    def routes(self, seed: int, evaluation: bool, scratch: Path) -> tuple[Path, ...]:
        """One episode's route files. Those that are not worth caching can be written into `scratch`."""

    def options(self, seed: int) -> tuple[str, ...]:
        """SUMO options that differ from episode to episode."""
        return ()

    def networks(self) -> tuple[Self, ...] | None:
        """The scenarios of one network each that `episode` picks from; None if it draws new ones."""
        return (self,)

    def episode(self, seed: int) -> Self:
        """The scenario of one network that this seed's episode plays."""
        return self

    def fixed_routes(self) -> tuple[Path, ...]:
        """The route files of training and evaluation, if every episode has the same."""
        return ()

    def inputs(self) -> dict[str, tuple[Path, ...]]:
        """For each key that names files of the user's, all the files behind it. Their contents identify the run."""
        return {}

    def title(self) -> str | None:
        """A short name for run folders and figures, where the preset's name says too little."""
        return None

    def holds_out_demand(self) -> bool:
        """Whether evaluation meets other trips than training, rather than only other drivers."""
        return True
