"""Describe, build, convert or download a scenario.

tlcrl scenario env=woodhull                  list its signals, greens and demand, and draw them
tlcrl scenario env.sumocfg=city.sumocfg      the same for your own; all env.* keys work
    picture=scenario.png                     or .pdf, .svg; picture=none draws nothing

tlcrl scenario osm=town.osm into=town        build a network, with an hour of random trips, from OpenStreetMap
    vehicles=1200                            trips in that hour; by default a moderate load for the map's size
    guess_signals=true                       add signals at large junctions where the map has none
    lefthand=true

tlcrl scenario cityflow=roadnet.json flow=flow.json into=city
                                             convert CityFlow's data, plain or gzipped
    phases=1,2,3,4                           keep only these of each signal's phases; by default all
    seconds=3600                             of an episode; by default an hour, or until the last vehicle has set out

tlcrl scenario download=resco into=maps      fetch the RESCO benchmark's maps
    maps=cologne1,ingolstadt7                by default all five
    mirror=URL                               another copy of RESCO's environments folder; the checksums still apply
"""

import shlex
from pathlib import Path
from typing import Literal

from tlcrl.commands.arguments import parse, parse_with_env
from tlcrl.config.schema import Count, Whole, checked
from tlcrl.errors import UserError
from tlcrl.inspection import osm, resco
from tlcrl.inspection.cityflow.conversion import convert


@checked
class Describe:
    picture: str = "scenario.png"


@checked
class Build:
    osm: Path
    into: Path
    vehicles: Count | None = None
    guess_signals: bool = False
    lefthand: bool = False


@checked
class Convert:
    cityflow: Path
    flow: Path
    into: Path
    phases: tuple[Whole, ...] = ()
    seconds: Count | None = None


@checked
class Download:
    download: Literal["resco"]
    into: Path
    maps: tuple[str, ...] = resco.MAPS
    mirror: str = resco.ORIGIN


def main(argv: list[str]) -> int:
    keys = {argument.partition("=")[0] for argument in argv}
    try:
        if "osm" in keys:
            _build(parse(Build, argv))
        elif keys & {"cityflow", "flow"}:
            _convert(parse(Convert, argv))
        elif "download" in keys:
            _download(parse(Download, argv))
        else:
            _describe(argv)
    except OSError as error:
        if not error.filename:
            raise
        raise UserError(f"{error.filename}: {error.strerror}") from None
    return 0


def _describe(argv: list[str]) -> None:
    from tlcrl.inspection.description import describe  # SUMO and matplotlib, which a download does not need

    arguments, overrides = parse_with_env(Describe, argv)
    print(describe(overrides, None if arguments.picture == "none" else Path(arguments.picture).expanduser()))


def _build(keys: Build) -> None:
    sumocfg, evaluation = osm.build(
        keys.osm, keys.into.expanduser(), keys.vehicles, guess_signals=keys.guess_signals, lefthand=keys.lefthand
    )
    print(f"Built {sumocfg}. Its trips are random, not measured.\n{osm.NOTICE}\n")
    _suggest(f"env.sumocfg={sumocfg}", f"env.eval_route_files={evaluation}")


def _convert(keys: Convert) -> None:
    made = convert(keys.cityflow, keys.flow, keys.into.expanduser(), keys.phases, keys.seconds)
    counts = f"{made.signals:,} signals, {made.roads:,} roads and {made.vehicles:,} vehicles in {made.seconds:,} s"
    print(f"Wrote {made.sumocfg}: {counts}.\n")
    _suggest(f"env.sumocfg={made.sumocfg}")


def _suggest(*overrides: str) -> None:
    chosen = shlex.join(overrides)
    print(f"Look at it: tlcrl scenario {chosen}\nTrain on it: tlcrl train agent=movement_dqn {chosen}")


def _download(keys: Download) -> None:
    print(resco.NOTICE)
    print(*resco.download(keys.into.expanduser(), keys.maps, keys.mirror), sep="\n")
