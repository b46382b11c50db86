"""The user's own scenario: a .sumocfg, or a network with route files."""

import dataclasses
import functools
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from math import inf
from pathlib import Path
from typing import Annotated, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from tlcrl.config.schema import NonNegative, checked
from tlcrl.errors import UserError
from tlcrl.interface import FIRST_TRAFFIC_SEED
from tlcrl.traffic.scenarios.base import Layout, Scenario, Span, drawn, one_or_many
from tlcrl.traffic.scenarios.files import DISCARD, Copies, InputFile, readable, scanned, seconds
from tlcrl.traffic.scenarios.sumocfg import Sumocfg, read_sumocfg

_OVERRIDING_KEYS = ("net_file", "route_files", "additional_files", "extra_files", "eval_route_files")
_HOUR = 3600
MOSTLY = 0.5  # trips in unrelated files also coincide now and then


def _clock_time(value: object) -> object:
    if not isinstance(value, str):
        return value
    if (time := seconds(value)) is None:
        raise ValueError("should be seconds or h:m:s")
    return time


def _alone(value: object) -> object:
    """A list of one scenario is that scenario."""
    return value[0] if isinstance(value, list | tuple) and len(value) == 1 else value


Files = Annotated[tuple[Path, ...] | None, BeforeValidator(one_or_many)]
Time = Annotated[NonNegative | None, BeforeValidator(_clock_time)]


@checked
class Sumo(Scenario):
    sumocfg: Annotated[Path | Annotated[tuple[Path, ...], Field(min_length=2)] | None, BeforeValidator(_alone)]
    net_file: Path | None
    route_files: Files
    additional_files: Files
    eval_route_files: Files
    begin: Time
    end: Time
    scale: Span
    extra_files: Files = None

    @model_validator(mode="after")
    def _has_a_network(self) -> Self:
        if not (self.sumocfg or self.net_file):
            raise ValueError("env=sumo needs env.sumocfg, or env.net_file and env.route_files")
        return self

    def networks(self) -> tuple[Self, ...]:
        return self._parts or (self,)

    def episode(self, seed: int) -> Self:
        """They take turns. Training's seeds, and those of its evaluations, rise in steps of two."""
        networks = self.networks()
        return networks[(seed if seed < FIRST_TRAFFIC_SEED else seed // 2) % len(networks)]

    def options(self, seed: int) -> tuple[str, ...]:
        if not isinstance(self.scale, tuple):
            return ()
        return "--scale", str(drawn(self.scale, np.random.default_rng(seed)) * self._own_scale())

    def layout(self) -> Layout:
        if self._parts:
            return [part.layout() for part in self._parts][0]  # noqa: RUF015, as each checks its files
        values = {option: value for option, value in self._config.values.items() if option not in ("begin", "end")}
        if len(networks := self._files.get("net-file", ())) != 1:
            raise UserError(f"{self.sumocfg} should name one net-file, but names {len(networks)}")
        if networks[0].root != "net":
            raise UserError(f"{networks[0].path} is not a SUMO network: it holds <{networks[0].root}>, not <net>")

        begin, end = self._window()
        self._check_demand(networks[0])
        self._check_programs()
        step_length = self._number("step-length", values.pop("step-length", "1"))
        values.pop("scale", None)
        if not isinstance(self.scale, tuple) and (scale := self.scale * self._own_scale()) != 1:
            values["scale"] = str(scale)
        for option, files in self._files.items():
            if option.replace("-", "_") not in _OVERRIDING_KEYS:
                values[option] = ",".join(str(file.usable) for file in files)
        values["device.ssm.file"] = DISCARD  # by default each such vehicle writes into the working directory
        return Layout(
            net=networks[0].usable,
            additional=tuple(file.usable for file in self._additional_files),
            options=tuple(word for option, value in values.items() for word in (f"--{option}", value)),
            step_length=step_length,
            begin=begin,
            end=end,
        )

    def routes(self, seed: int, evaluation: bool, scratch: Path) -> tuple[Path, ...]:
        return tuple(file.usable for file in self.episode(seed)._route_files(evaluation))

    def fixed_routes(self) -> tuple[Path, ...]:
        return tuple(dict.fromkeys(file.usable for each in (False, True) for file in self._route_files(each)))

    def inputs(self) -> dict[str, tuple[Path, ...]]:
        return {key: tuple(source for _, source in files) for key, files in self.named_inputs().items()}

    def named_inputs(self) -> dict[str, list[tuple[Path, Path]]]:
        """For each key, the path that names each file behind it, and where that file is read."""
        behind: dict[str, list[tuple[Path, Path]]] = defaultdict(list)
        for part in self.networks():
            if part.sumocfg:
                behind["sumocfg"].append(part._sumocfg)
            for option, files in part._files.items():
                behind[part._key_of(option)] += [(file.path, file.source) for file in _families(files)]
        return dict(behind)

    def reading(self, copies: Mapping[str, Copies]) -> Self:
        """The same scenario, which reads a run's copies in place of the files behind each key."""
        twin = dataclasses.replace(self)
        vars(twin)["_copies"] = copies
        return twin

    def title(self) -> str | None:
        if self._parts:
            return "+".join(part.title() or "" for part in self._parts)
        name = self._main_file.name
        return re.sub(r"(\.sumocfg|\.sumo\.cfg|\.cfg|\.net)?(\.xml)?(\.gz)?$", "", name, count=1)

    def holds_out_demand(self) -> bool:
        return repeated_share(self.fixed_trips(True), self.fixed_trips(False)) <= MOSTLY

    def fixed_trips(self, evaluation: bool) -> np.ndarray:
        """A hash for each trip or flow in the episode that is the same under every seed, however its file is saved."""
        if self._parts:
            return np.sort(np.concatenate([part.fixed_trips(evaluation) for part in self._parts]))
        (begin, end), hashes = self._window(), [np.zeros(0, np.int64)]
        for file in self.demand(evaluation):
            first, last = np.reshape(file.fixed_departures, (-1, 2)).T
            hashes.append(np.array(file.fixed_journeys, np.int64)[(last >= begin) & (first < (end or inf))])
        return np.sort(np.concatenate(hashes))

    def demand(self, evaluation: bool) -> list[InputFile]:
        """The files that hold trips or flows."""
        return [file for file in _families((*self._route_files(evaluation), *self._additional_files)) if file.demand]

    @functools.cached_property
    def _parts(self) -> tuple[Self, ...]:
        """One for each of several sumocfgs."""
        paths = self.sumocfg if isinstance(self.sumocfg, tuple) else ()
        return tuple(dataclasses.replace(self, sumocfg=path).reading(self._copies) for path in paths)

    @property
    def _main_file(self) -> Path:
        return self.sumocfg if isinstance(self.sumocfg, Path) else self.net_file or Path()

    def _own_scale(self) -> float:
        return self._number("scale", self._config.values.get("scale", "1"))

    @functools.cached_property
    def _copies(self) -> Mapping[str, Copies]:
        return {}

    @functools.cached_property
    def _sumocfg(self) -> tuple[Path, Path]:
        path = _full(self._main_file)
        return path, readable(path, "env.sumocfg", self._copies.get("sumocfg", {}))

    @functools.cached_property
    def _config(self) -> Sumocfg:
        return read_sumocfg(*self._sumocfg) if self.sumocfg else Sumocfg()

    @functools.cached_property
    def _files(self) -> dict[str, tuple[InputFile, ...]]:
        """By SUMO's option. A key replaces what the sumocfg names, as on SUMO's own command line."""
        paths = dict(self._config.files)
        for key in _OVERRIDING_KEYS:
            if (given := getattr(self, key)) is not None:
                paths[key.replace("_", "-")] = tuple(map(_full, given if isinstance(given, tuple) else (given,)))
        return {
            option: tuple(
                scanned(path, self._origin(option), self._copies.get(self._key_of(option), {})) for path in files
            )
            for option, files in paths.items()
        }

    @property
    def _additional_files(self) -> tuple[InputFile, ...]:
        return *self._files.get("additional-files", ()), *self._files.get("extra-files", ())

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

    def _check_programs(self) -> None:
        """To replace the additional files must not take a signal's plan away unnoticed."""
        if self.additional_files is None or self._copies:  # a stored run was checked when it was launched
            return
        replaced = [
            scanned(path, self.sumocfg) for path in self._config.files.get("additional-files", ()) if path.exists()
        ]
        kept = {signal for file in _families(self._additional_files) for signal, _ in file.programs}
        for file in _families(replaced):
            if lost := sorted(program for program in file.programs if program[0] not in kept):
                raise UserError(
                    f"env.additional_files would drop {file.path}, and with it program '{lost[0][1]}' of signal "
                    f"'{lost[0][0]}'. Use env.extra_files to add files to the scenario's own. To run another program, "
                    "keep that file in the list and name the program with env.program."
                )

    def _window(self) -> tuple[float, float | None]:
        own_begin, own_end = self._config.values.get("begin"), self._config.values.get("end", "-1")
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


def _full(path: Path) -> Path:
    return path.expanduser().resolve()


def repeated_share(played: np.ndarray, trained: np.ndarray) -> float:
    """Of two results of `fixed_trips`, the share of the first that is in the second."""
    return float(np.isin(played, trained).mean()) if len(played) else 0.0
