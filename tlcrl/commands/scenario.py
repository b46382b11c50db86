"""Describe, build or download a scenario.

tlcrl scenario env=woodhull                  list its signals, greens and demand, and draw them
tlcrl scenario env.sumocfg=city.sumocfg      the same for your own; all env.* keys work
    picture=scenario.png                     or .pdf, .svg; picture=none draws nothing

tlcrl scenario osm=town.osm into=town        build a network, with an hour of random trips, from OpenStreetMap
    vehicles=1200                            trips in that hour; by default a moderate load for the map's size
    guess_signals=true                       add signals at large junctions where the map has none
    lefthand=true

tlcrl scenario download=resco into=maps      fetch the RESCO benchmark's maps
    maps=cologne1,ingolstadt7                by default all five
    mirror=URL                               another copy of RESCO's environments folder; the checksums still apply
"""

import shlex
from pathlib import Path
from typing import Literal

from tlcrl.commands.arguments import parse, parse_with_env
from tlcrl.config.schema import Count, checked
from tlcrl.errors import UserError
from tlcrl.inspection import osm, resco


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
    chosen = shlex.join([f"env.sumocfg={sumocfg}", f"env.eval_route_files={evaluation}"])
    print(f"Built {sumocfg}. Its trips are random, not measured.\n{osm.NOTICE}\n")
    print(f"Look at it: tlcrl scenario {chosen}\nTrain on it: tlcrl train agent=movement_dqn {chosen}")


def _download(keys: Download) -> None:
    print(resco.NOTICE)
    print(*resco.download(keys.into.expanduser(), keys.maps, keys.mirror), sep="\n")
