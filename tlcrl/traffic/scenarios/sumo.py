"""The user's own scenario: a .sumocfg, or a network with route files."""

import functools
import logging
import re
from collections.abc import Iterable
from math import inf
from pathlib import Path
from typing import Annotated, Self

from pydantic import BeforeValidator, model_validator

from tlcrl.config.schema import NonNegative, Positive, checked
from tlcrl.errors import UserError
from tlcrl.traffic.scenarios.base import Layout, Scenario, one_or_many
from tlcrl.traffic.scenarios.files import DISCARD, InputFile, readable, scanned, seconds
from tlcrl.traffic.scenarios.sumocfg import Sumocfg, read_sumocfg

_OVERRIDING_KEYS = ("net_file", "route_files", "additional_files", "eval_route_files")
_HOUR = 3600


def _clock_time(value: object) -> object:
    if not isinstance(value, str):
        return value
    if (time := seconds(value)) is None:
        raise ValueError("should be seconds or h:m:s")
    return time


Files = Annotated[tuple[Path, ...] | None, BeforeValidator(one_or_many)]
Time = Annotated[NonNegative | None, BeforeValidator(_clock_time)]


@checked
class Sumo(Scenario):
    sumocfg: Path | None
    net_file: Path | None
    route_files: Files
    additional_files: Files
    eval_route_files: Files
    begin: Time
    end: Time
    scale: Positive

    @model_validator(mode="after")
    def _has_a_network(self) -> Self:
        if not (self.sumocfg or self.net_file):
            raise ValueError("env=sumo needs env.sumocfg, or env.net_file and env.route_files")
        return self

    def layout(self) -> Layout:
        values = dict(self._config.values)
        if len(networks := self._files.get("net-file", ())) != 1:
            raise UserError(f"{self.sumocfg} should name one net-file, but names {len(networks)}")
        if networks[0].root != "net":
            raise UserError(f"{networks[0].path} is not a SUMO network: it holds <{networks[0].root}>, not <net>")

        begin, end = self._window(values.pop("begin", None), values.pop("end", "-1"))
        self._check_demand(networks[0])
        step_length = self._number("step-length", values.pop("step-length", "1"))
        if (scale := self.scale * self._number("scale", values.pop("scale", "1"))) != 1:
            values["scale"] = str(scale)
        for option, files in self._files.items():
            if option.replace("-", "_") not in _OVERRIDING_KEYS:
                values[option] = ",".join(str(file.usable) for file in files)
        values["device.ssm.file"] = DISCARD  # by default each such vehicle writes into the working directory
        return Layout(
            net=networks[0].usable,
            additional=tuple(file.usable for file in self._files.get("additional-files", ())),
            options=tuple(word for option, value in values.items() for word in (f"--{option}", value)),
            step_length=step_length,
            begin=begin,
            end=end,
        )

    def routes(self, seed: int, evaluation: bool, scratch: Path) -> tuple[Path, ...]:
        return tuple(file.usable for file in self._route_files(evaluation))

    def inputs(self) -> dict[str, tuple[Path, ...]]:
        behind = {"sumocfg": [readable(self.sumocfg, "env.sumocfg")]} if self.sumocfg else {}
        for option, files in self._files.items():
            behind.setdefault(self._key_of(option), []).extend(file.path for file in _families(files))
        return {key: tuple(paths) for key, paths in behind.items()}

    def title(self) -> str | None:
        name = (self.sumocfg or self.net_file or Path()).name
        return re.sub(r"(\.sumocfg|\.sumo\.cfg|\.cfg|\.net)?(\.xml)?(\.gz)?$", "", name, count=1)

    def holds_out_demand(self) -> bool:
        training, evaluation = (
            {file.digest for file in self.demand(each) if file.repeats_trips} for each in (False, True)
        )
        return training.isdisjoint(evaluation)

    def demand(self, evaluation: bool) -> list[InputFile]:
        """The files that hold trips or flows."""
        files = (*self._route_files(evaluation), *self._files.get("additional-files", ()))
        return [file for file in _families(files) if file.demand]

    @functools.cached_property
    def _config(self) -> Sumocfg:
        return read_sumocfg(readable(self.sumocfg, "env.sumocfg")) if self.sumocfg else Sumocfg()

    @functools.cached_property
    def _files(self) -> dict[str, tuple[InputFile, ...]]:
        """By SUMO's option. A key replaces what the sumocfg names, as on SUMO's own command line."""
        paths = dict(self._config.files)
        for key in _OVERRIDING_KEYS:
            if (given := getattr(self, key)) is not None:
                paths[key.replace("_", "-")] = given if isinstance(given, tuple) else (given,)
        return {option: tuple(scanned(path, self._origin(option)) for path in files) for option, files in paths.items()}

    def _key_of(self, option: str) -> str:
        key = option.replace("-", "_")
        return key if key in _OVERRIDING_KEYS and getattr(self, key) is not None else "sumocfg"

    def _origin(self, option: str) -> object:
        key = self._key_of(option)
        return self.sumocfg if key == "sumocfg" else f"env.{key}"

    def _route_files(self, evaluation: bool) -> tuple[InputFile, ...]:
        return self._files.get("eval-route-files" if evaluation and self.eval_route_files else "route-files", ())

    def _number(self, option: str, text: str) -> float:
        if (number := seconds(text)) is None:
            raise UserError(f"{self.sumocfg}: {option} should be a number, not '{text}'")
        return number

    def _check_demand(self, network: InputFile) -> None:
        """SUMO reads route files bit by bit, so it would find these faults only in the middle of a job."""
        for file in _families((*self._route_files(False), *self._route_files(True))):
            if unknown := file.edges - network.edges:
                listed = ", ".join(sorted(unknown)[:3])
                raise UserError(
                    f"{file.path} uses {len(unknown)} edges that {network.path.name} lacks, such as {listed}"
                )
            if file.out_of_order and seconds(self._config.values.get("route-steps", "200")):
                _warn_unsorted(file)

    def _window(self, own_begin: str | None, own_end: str) -> tuple[float, float | None]:
        if not self.demand(False):
            raise UserError(f"{self.sumocfg or self.net_file} comes with no trips or flows. Set env.route_files.")
        begin, end = self.begin, self.end
        if begin is None and own_begin is not None:
            begin = self._number("begin", own_begin)
        if begin is None and (states := self._files.get("load-state")):
            begin = self._number("the time of load-state", states[0].root_attributes.get("time", ""))
        if begin is None:  # a morning peak need not wait through an empty night
            begin = min(file.first for each in (False, True) for file in self.demand(each)) // _HOUR * _HOUR
        if end is None and not own_end.startswith("-"):
            end = self._number("end", own_end)
        if end is not None and end <= begin:
            raise UserError(f"env.begin, env.end: the episode would end at {end:g} s but begin at {begin:g} s")

        until = inf if end is None else end
        for evaluation, purpose in ((False, "training"), (True, "evaluation")):
            files = self.demand(evaluation)
            if not any(file.first < until and file.last >= begin for file in files):
                spans = "; ".join(f"{file.path.name} covers {file.first:g} to {file.last:g} s" for file in files)
                raise UserError(f"No {purpose} trip departs from {begin:g} to {until:g} s: {spans or 'there are none'}")
        return begin, end


def _families(files: Iterable[InputFile]) -> list[InputFile]:
    return [member for file in files for member in file.family()]


@functools.cache
def _warn_unsorted(file: InputFile) -> None:
    logging.getLogger(__name__).warning(
        f"{file.path} is not sorted by departure, so SUMO ignores {len(file.out_of_order)} of its entries, first "
        f"'{file.out_of_order[0]}'. SUMO's tools/route/sort_routes.py sorts it."
    )
