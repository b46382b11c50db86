"""Saved descriptions of figures and tables."""

import difflib
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import field
from pathlib import Path
from typing import Annotated, Any, Literal

import yaml
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException
from pydantic import AfterValidator, BeforeValidator, Field

from tlcrl.analysis import metrics
from tlcrl.analysis.records import Run
from tlcrl.config.schema import Count, checked
from tlcrl.config.settings import COMPONENTS, construct, flatten
from tlcrl.errors import UserError

BUILT_IN = Path(__file__).parent / "specs"
_INCHES = {"column": 3.3, "page": 6.75}
_LARGEST_FILE = 100_000  # bytes


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _full_key(key: str) -> str:
    """As on the command line, `agent` means the preset's name."""
    return f"{key}.name" if key in COMPONENTS else key


def _colour(name: str) -> str:
    if re.fullmatch("#[0-9a-f]{6}", name):
        return name
    from matplotlib.colors import to_hex  # only the processes that draw need the rest of it

    return to_hex(name)


Key = Annotated[str, AfterValidator(_full_key)]
Colour = Annotated[str, AfterValidator(_colour)]
KeyList = Annotated[tuple[Key, ...], BeforeValidator(_listed)]
Filter = Annotated[
    dict[Key, Annotated[list[Any], BeforeValidator(_listed)]],
    BeforeValidator(lambda value: flatten(value) if isinstance(value, dict) else value),
]
Width = Annotated[float, Field(ge=2, le=20), BeforeValidator(lambda value: _INCHES.get(str(value), value))]


@checked
class Spec:
    """docs/analysis.md explains each key."""

    name: Annotated[str, Field(pattern=r"^[\w{][\w{}.-]*$", max_length=100)]
    kind: Literal["curves", "scores", "transfer", "tests", "hyperparameters"] = "curves"
    where: Filter = field(default_factory=dict)
    group_by: KeyList = ()
    panels: KeyList = ()
    labels: dict[str, str] = field(default_factory=dict)
    order: tuple[str, ...] = ()
    colours: dict[str, Colour] = field(default_factory=dict)
    metric: Annotated[tuple[str, ...], BeforeValidator(_listed), Field(min_length=1)] = ("return",)
    rows: Literal["auto", "eval", "train"] = "auto"
    x: Literal["auto", "episode", "env_step", "updates"] = "auto"
    until: Count | None = None
    smooth: Count = 5
    band: Literal["ci95", "sem", "none"] = "ci95"
    best_worst: bool = False
    source_cost: bool = False
    most: Count = 10
    width: Width = _INCHES["page"]
    y_scale: Literal["auto", "linear", "log"] = "auto"
    y_limits: tuple[float, float] | None = None
    title: str | None = None
    caption: bool = True
    last: Count = 5
    baseline: Filter = field(default_factory=dict)
    threshold: float | None = None
    better: Literal["higher", "lower"] | None = None

    def direction(self, metric: str) -> int:
        """As `metrics.direction`, unless the spec says which is better."""
        return metrics.direction(metric) if self.better is None else 1 if self.better == "higher" else -1

    def __post_init__(self) -> None:
        if self.y_limits and self.y_limits[0] >= self.y_limits[1]:
            raise ValueError("y_limits: should be [low, high]")
        if self.until and self.kind in ("tests", "hyperparameters"):
            raise ValueError(f"until: does not apply to {self.kind}")


def read_specs(path: Path) -> list[Spec]:
    """A YAML file with one spec, named after the file unless it says otherwise, or a list of them."""
    try:
        if path.stat().st_size > _LARGEST_FILE:
            raise UserError(f"a figure spec may have {_LARGEST_FILE:,} bytes at most")
        with path.open("rb") as file:
            entries = _listed(OmegaConf.to_container(OmegaConf.load(file)))
        if not entries or not all(entry and isinstance(entry, dict) for entry in entries):
            raise UserError("expected lines such as `metric: delay`, or a list of such blocks")
        specs = [construct("", Spec, {"name": path.stem.replace(" ", "-")} | entry) for entry in entries]
        if len({spec.name for spec in specs}) < len(specs):
            raise UserError("each spec needs a name of its own")
    except (OSError, yaml.YAMLError, OmegaConfBaseException, UserError) as error:
        raise UserError(f"{path}: {error}") from None
    return specs


def matches(run: Run, wanted: Filter) -> bool:
    """A key that the run lacks counts as null."""
    facts = _facts(run)
    return all(
        any(study in allowed for study in run.studies)
        if key == "study"
        else facts.get(key) in allowed or facts.get(key) == allowed
        for key, allowed in wanted.items()
    )


def check_against(spec: Spec, runs: Sequence[Run]) -> None:
    """Refuse keys and metrics that no run has, since a misspelling would otherwise go unnoticed."""
    keys = {"study"}.union(*map(_facts, runs))
    require_known(f"{spec.name}: no run has the key", [*spec.where, *spec.baseline, *spec.group_by, *spec.panels], keys)
    require_metrics(spec.metric, runs)


def require_metrics(names: Iterable[str], runs: Sequence[Run]) -> None:
    require_known("No run has logged the metric", names, set().union(*(run.metrics for run in runs)))


def require_known(complaint: str, names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            near = difflib.get_close_matches(name, known, n=1)
            hint = f"Did you mean {near[0]!r}? " if near else ""
            raise UserError(f"{complaint} {name!r}. {hint}There are: {'; '.join(sorted(known))}")


def _facts(run: Run) -> dict[str, Any]:
    return {**run.settings, "scenario": run.record["scenario"], "seed": run.record["seed"], "learns": run.learns}
