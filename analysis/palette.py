"""Colours that stay with their lines from one drawing to the next."""

import itertools
import json
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal, get_args

from tlcrl.analysis.grouping import Pool
from tlcrl.atomic import write_json
from tlcrl.errors import UserError

Line = Literal["solid", "dashed", "dotted", "dashdot"]
Look = tuple[str, Line]  # with the colour first

# Okabe and Ito's colours, which colour-blind readers can tell apart, then four of Paul Tol's.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#332288", "#999933", "#882255", "#44aa99")
_BY_HEADS_AND_PRIOR = {(1, False): 0, (1, True): 5, (4, False): 1, (4, True): 3, (10, False): 2, (10, True): 4}
_BASELINE_LOOKS = list(itertools.product(("#000000", "#707070", "#8c510a"), get_args(Line)[1:]))
_BASELINES = ("constant", "plan", "max_pressure", "actuated", "random", "greedy", "webster", "sotl")


class Palette:
    """Remembers each group's first look in a file beside the figures."""

    def __init__(self, folder: Path) -> None:
        self._file = folder / "colours.json"
        try:
            self._given = json.loads(self._file.read_bytes()) if self._file.exists() else {}
        except ValueError as error:
            raise UserError(f"{self._file} is damaged ({error}). Delete it to have the colours chosen anew.") from None

    def looks(self, pools: Sequence[Pool], chosen: Mapping[str, str]) -> dict[str, Look]:
        """A look for each label of one figure; no two are alike while there are looks left."""
        given = self._given.setdefault(pools[0].runs[0].record["scenario"], {})
        looks: dict[str, Look] = {}
        for pool in sorted(pools, key=lambda pool: _group(pool) not in given):
            if pool.label not in looks:
                wishes = _wishes(pool, {colour for colour, _ in given.values()})
                if _group(pool) in given:
                    wishes.insert(0, tuple(given[_group(pool)]))
                looks[pool.label] = next((look for look in wishes if look not in looks.values()), wishes[0])
            given.setdefault(_group(pool), list(looks[pool.label]))
        return {label: (chosen.get(label, colour), line) for label, (colour, line) in looks.items()}

    def save(self) -> None:
        write_json(self._file, self._given)


def _group(pool: Pool) -> str:
    return pool.runs[0].record["group"]


def _wishes(pool: Pool, taken: set[str]) -> list[Look]:
    if pool.learns:
        usual = COLOURS[_BY_HEADS_AND_PRIOR.get((pool.settings.get("heads", 0), pool.settings.get("prior", False)), 6)]
        # Lines of one scenario may meet in a later figure, so colours that none of them has come first.
        colours = sorted((usual, *COLOURS), key=taken.__contains__)
        return [(colour, line) for line in get_args(Line) for colour in colours]
    name = pool.settings["agent.name"]
    place = _BASELINES.index(name) if name in _BASELINES else zlib.crc32(name.encode()) % len(_BASELINE_LOOKS)
    return [_BASELINE_LOOKS[place], *((colour, "dashed") for colour in COLOURS)]
