"""What every traffic scenario provides, and the `env.*` keys that they share."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, ClassVar, Literal

from pydantic import BeforeValidator, Field

from tlcrl.config.schema import Count, NonNegative, Positive, Whole, checked


def one_or_many(value: object) -> object:
    """Lets a key that takes a list be given a single item."""
    return value if value is None or isinstance(value, list | tuple) else [value]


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
    yellow: NonNegative | None
    all_red: NonNegative | None
    min_green: NonNegative
    max_red: Positive | None
    box: Annotated[Count, Field(le=1000)]
    cell: Positive
    sight: Positive


@checked
class Scenario(Supervision, ABC):
    is_traffic: ClassVar[bool] = True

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

    def inputs(self) -> dict[str, tuple[Path, ...]]:
        """For each key that names files of the user's, all the files behind it. Their contents identify the run."""
        return {}

    def title(self) -> str | None:
        """A short name for run folders and figures, where the preset's name says too little."""
        return None

    def holds_out_demand(self) -> bool:
        """Whether evaluation meets other trips than training, rather than only other drivers."""
        return True
