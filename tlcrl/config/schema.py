"""How the keys of a config block are declared and checked."""

import dataclasses
from typing import Annotated, cast, dataclass_transform

import pydantic
from pydantic import BeforeValidator, ConfigDict, Field

CHECKS = ConfigDict(extra="forbid", allow_inf_nan=False, arbitrary_types_allowed=True)


def _not_a_flag(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("should be a number")
    return value


_number = BeforeValidator(_not_a_flag)
Count = Annotated[int, Field(ge=1), _number]
Whole = Annotated[int, Field(ge=0), _number]
Positive = Annotated[float, Field(gt=0), _number]
NonNegative = Annotated[float, Field(ge=0), _number]
Share = Annotated[float, Field(ge=0, le=1), _number]


@dataclass_transform(frozen_default=True, kw_only_default=True, field_specifiers=(dataclasses.field,))
def checked[T](cls: type[T]) -> type[T]:
    """Make a frozen dataclass that rejects unknown keys and values of the wrong type or range."""
    return cast(type[T], pydantic.dataclasses.dataclass(cls, frozen=True, kw_only=True, config=CHECKS))
