"""The `key=value` arguments of the commands that do not go through Hydra."""

import dataclasses
import os
import re
import typing
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from tlcrl.config.schema import Whole
from tlcrl.config.settings import construct
from tlcrl.errors import UserError

_ITEM = re.compile(r"""\s*(?:'[^']*'|"[^"]*")|[^,]+""")


def _without_repeats(seeds: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(dict.fromkeys(seeds))


Seeds = Annotated[tuple[Annotated[Whole, Field(lt=2**31)], ...], Field(min_length=1), AfterValidator(_without_repeats)]
TEST_SEEDS = (2, 3, 4)


def parse[T](schema: type[T], argv: Sequence[str], also: Sequence[str] = ()) -> T:
    """Fill a `@checked` dataclass. Values stay as typed, less their quotes; a tuple takes `[a,b]` or `a,b`."""
    known = [field.name for field in dataclasses.fields(typing.cast(Any, schema))]
    hints = typing.get_type_hints(schema)
    values: dict[str, Any] = {}
    for argument in argv:
        key, is_pair, value = argument.partition("=")
        if not is_pair or key not in known:
            raise UserError(f"{argument}: expected key=value, with one of the keys {', '.join([*known, *also])}")
        takes_many = any(typing.get_origin(hint) is tuple for hint in (hints[key], *typing.get_args(hints[key])))
        if takes_many and hints[key] == tuple[Path, ...] and os.path.exists(os.path.expanduser(value)):  # noqa: PTH110, PTH111
            values[key] = [value]  # its name may hold a comma
        elif takes_many:
            values[key] = [_unquoted(item.strip()) for item in _ITEM.findall(value.removeprefix("[").removesuffix("]"))]
        else:
            values[key] = _unquoted(value)
    return construct("", schema, values)


def parse_with_env[T](schema: type[T], argv: Sequence[str], groups: Sequence[str] = ("env",)) -> tuple[T, list[str]]:
    """For commands that also take overrides of these config groups, which are handed back as typed."""
    overrides = [argument for argument in argv if "=" in argument and group_of(argument) in groups]
    others = [argument for argument in argv if argument not in overrides]
    return parse(schema, others, [f"{group}.*" for group in groups]), overrides


def group_of(override: str) -> str:
    return re.split(r"[.=]", override.lstrip("+"), maxsplit=1)[0]


def _unquoted(text: str) -> str:
    """Hydra's users put quotes inside the argument, as in "run='a b'"."""
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"" else text
