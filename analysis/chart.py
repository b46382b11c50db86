"""All that a figure shows, and its CSV file, from which the figure can be drawn again."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
from pydantic import Field

from tlcrl.analysis.palette import Line
from tlcrl.analysis.spec import Colour, Width
from tlcrl.analysis.tables import read_csv, write_csv
from tlcrl.config.schema import checked
from tlcrl.config.settings import construct
from tlcrl.errors import UserError

_NUMBERS = ["mean", "low", "high"]
_MOST_PANELS = 60
_LARGEST_FILE = 50_000_000  # bytes


@checked
class Layout:
    chart: Literal["curves", "bars", "scatter"]
    width: Width
    columns: Annotated[int, Field(ge=1, le=_MOST_PANELS)] = 1
    y_scale: Literal["auto", "linear", "log"] = "linear"
    y_min: float | None = None
    y_max: float | None = None
    title: str = ""
    caption: str = ""


@checked
class Series:
    """One line, or one set of points. Series with the same `metric` and `panel` share a pair of axes."""

    metric: str
    panel: str = ""
    label: str = ""
    seeds: int
    x_label: str = ""
    y_label: str = ""
    colour: Colour
    line: Line = "solid"
    points: pd.DataFrame  # x, mean, low, high; on a curve also raw, which is the mean before smoothing


@dataclass(frozen=True)
class Chart:
    layout: Layout
    series: list[Series]
    notes: list[str] = field(default_factory=list)  # for the terminal; the caption has them too

    def __post_init__(self) -> None:
        if (count := len({(series.metric, series.panel) for series in self.series})) > _MOST_PANELS:
            raise UserError(f"A figure can have {_MOST_PANELS} panels at most, not {count}.")

    def write(self, path: Path) -> None:
        """To keep the file small, the first row of a series alone has its look, and that of the file the layout."""
        rows: list[dict[str, Any]] = []
        for series in self.series:
            about = {key: value for key, value in vars(series).items() if key != "points"}
            every_row = {key: about.pop(key) for key in ("metric", "panel", "label", "seeds")}
            first, *others = (every_row | point for point in series.points.to_dict("records"))
            rows += [first | about | ({} if rows else vars(self.layout)), *others]
        write_csv(pd.DataFrame(rows), path)


def points(x: Any, mean: Any, half_width: Any) -> pd.DataFrame:
    return pd.DataFrame({"x": x, "mean": mean, "low": mean - half_width, "high": mean + half_width})


def is_chart(path: Path) -> bool:
    with path.open("rb") as file:
        return b"y_label" in file.readline()


def read_chart(path: Path) -> Chart:
    try:
        if path.stat().st_size > _LARGEST_FILE:
            raise UserError(f"a figure's CSV file may have {_LARGEST_FILE:,} bytes at most")
        table = read_csv(path)
        if missing := {"x", *_NUMBERS, *Layout.__annotations__, *Series.__annotations__} - {"points", *table.columns}:
            raise UserError(f"expected a figure's comma-separated file, but it lacks {', '.join(sorted(missing))}")
        layout = construct("", Layout, _stated(table, Layout))
        numbers = [*_NUMBERS, *table.columns.intersection(["raw"])]
        for column in [*numbers, "x"] if layout.chart == "curves" else numbers:
            table[column] = pd.to_numeric(table[column])
            if column in ("mean", "x") and not np.isfinite(table[column]).all():
                raise UserError(f"every row needs a finite number in the column {column}")
        series = [
            construct(f"the line {key[-1]!r}: ", Series, _stated(rows, Series) | {"points": rows[["x", *numbers]]})
            for key, rows in table.groupby(["metric", "panel", "label"], sort=False)
        ]
        return Chart(layout, series)
    except (OSError, ValueError, UserError) as error:
        raise UserError(f"{path}: {error}") from None


def _stated(rows: pd.DataFrame, schema: type) -> dict[str, str]:
    """The first value given for each of the schema's keys."""
    given = {key: rows[key][rows[key] != ""] for key in schema.__annotations__ if key in rows}
    return {key: values.iloc[0] for key, values in given.items() if len(values)}
