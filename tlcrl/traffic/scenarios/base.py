"""What every traffic scenario provides, and the `env.*` keys that they share."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, ClassVar, Literal

from pydantic import BeforeValidator, Discriminator, Field, Tag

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
    yellow: PerSignal[NonNegative | None]
    all_red: PerSignal[NonNegative | None]
    min_green: PerSignal[NonNegative]
    max_red: PerSignal[Positive | None]
    max_green: PerSignal[Positive | None] = None
    order: PerSignal[Literal["free", "cyclic"]] = "free"
    program: PerSignal[Annotated[str | None, BeforeValidator(_name_as_text)]] = None
    box: Annotated[Count, Field(le=1000)]
    cell: Positive
    sight: Positive


@checked
class Scenario(Supervision, ABC):
    is_traffic: ClassVar[bool] = True
    # On some networks SUMO's results depend on what the process did before, so each episode gets a fresh one.
    needs_fresh_process: ClassVar[bool] = True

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
