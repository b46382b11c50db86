"""Draw the figures and tables of all runs below a folder.

tlcrl figures [out=DIR] [metric=NAME] [spec=FILE] [wandb=ENTITY/PROJECT] [on_change=accept] [into=DIR]
tlcrl figures csv=FILE_OR_DIR [into=DIR]

  out        the folder of runs (default runs)
  metric     draw these logged columns, such as metric=queue,loss, in place of the usual figures
  spec       draw these saved figure specs in place of the usual figures
  wandb      take the runs from this W&B project
  on_change  split (default) keeps runs of different training code apart; accept averages them, and says so
  csv        draw figures again from their CSV files alone, beside those files
  into       where the results go (default DIR/figures)
"""

import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from tlcrl.analysis.chart import Chart, is_chart, read_chart
from tlcrl.analysis.curves import curves
from tlcrl.analysis.drawing import draw
from tlcrl.analysis.evaluations import evaluations
from tlcrl.analysis.grouping import Pool, Scene, conditions, split_pools, split_scenes
from tlcrl.analysis.hyperparameters import hyperparameters
from tlcrl.analysis.labels import slug
from tlcrl.analysis.palette import Palette
from tlcrl.analysis.records import Run, digest, read_runs
from tlcrl.analysis.scores import scores
from tlcrl.analysis.spec import BUILT_IN, Spec, check_against, matches, read_specs, require_known, require_metrics
from tlcrl.analysis.tables import Table
from tlcrl.analysis.transfer import transfer
from tlcrl.arguments import parse
from tlcrl.errors import UserError
from tlcrl.schema import checked

Request = tuple[Spec, Sequence[Run]]


@checked
class Source:
    """The arguments that say which runs to read, and where the results go."""

    out: Path = Path("runs")
    on_change: Literal["split", "accept"] = "split"
    into: Path | None = None

    def destination(self) -> Path:
        return _made(self.into or self.out / "figures")


@checked
class Arguments(Source):
    metric: tuple[str, ...] = ()
    spec: tuple[Path, ...] = ()
    wandb: str | None = None
    csv: Path | None = None


def main(argv: list[str]) -> int:
    arguments = parse(Arguments, argv)
    if arguments.csv:
        _redraw(arguments.csv.expanduser(), arguments.into)
        return 0
    own = [spec for path in arguments.spec for spec in read_specs(path.expanduser())]
    runs = _read(arguments)
    require_metrics(arguments.metric, runs)
    requests = _own_requests(own, runs, arguments.metric) if own else _usual_requests(runs, arguments.metric)
    folder = arguments.destination()
    palette = Palette(folder)
    notes: dict[str, None] = {}
    for spec, chosen in requests:
        written = False
        for scene in split_scenes(chosen, spec.metric if spec.kind != "hyperparameters" else ()):
            for stem, result in _results(scene, spec, palette):
                print(save(result, folder / stem))
                notes |= dict.fromkeys(f"{scene.title}: {note}" for note in result.notes)
                written = True
        if own and not written:
            raise UserError(f"{spec.name}: the chosen runs have no {spec.kind} of {', '.join(spec.metric)} to show")
    palette.save()
    for note in notes:
        print(note, file=sys.stderr)
    if any("training code differs" in note for note in notes) and arguments.on_change == "split":
        print("Runs of different code are not averaged. Add on_change=accept to average them.", file=sys.stderr)
    return 0


def save(result: Chart | Table, stem: Path) -> str:
    """Write a figure or table in all its formats, and name them."""
    if isinstance(result, Table):
        result.write(stem)
        return f"{stem}.csv (and .tex)"
    result.write(Path(f"{stem}.csv"))
    draw(result, stem)
    return f"{stem}.png (and .pdf, .csv)"


def _read(arguments: Arguments) -> list[Run]:
    accept = arguments.on_change == "accept"
    if not arguments.wandb:
        return read_runs(arguments.out, accept_changes=accept)
    from tlcrl.tracking.pull import pull  # wandb is slow to import

    with tempfile.TemporaryDirectory() as scratch:
        pull(arguments.wandb, Path(scratch))
        return read_runs(Path(scratch), accept_changes=accept)


def _usual_requests(runs: list[Run], metrics: Sequence[str]) -> list[Request]:
    """A study gets its paper's figures. A scenario with any other run gets the default ones, of all its runs."""
    defaults = read_specs(BUILT_IN / "default.yaml")
    if metrics:
        templates = [spec for spec in defaults if "{metric}" in spec.name]
        return [(_of(spec, metric), runs) for metric in metrics for spec in templates]
    studies = [spec for paper in ("exploration", "reuse") for spec in read_specs(BUILT_IN / f"{paper}.yaml")]
    chosen = [(spec, [run for run in runs if matches(run, spec.where)]) for spec in studies]
    recognised = {study for spec, found in chosen if found and spec.kind == "curves" for study in spec.where["study"]}
    scenario = {run: digest(conditions(run, ())) for run in runs}
    open_ended = {scenario[run] for run in runs if recognised.isdisjoint(run.studies)}
    others = [run for run in runs if scenario[run] in open_ended]
    requests: list[Request] = [
        (_of(spec, spec.metric[0]), runs if spec.kind == "tests" else others) for spec in defaults
    ]
    return [*requests, *chosen]


def _own_requests(specs: list[Spec], runs: list[Run], metrics: Sequence[str]) -> list[Request]:
    """Checks every spec before anything is drawn."""
    requests: list[Request] = []
    for saved in specs:
        for spec in [_of(saved, metric) for metric in metrics] or [
            _of(saved, saved.metric[0]) if "{metric}" in saved.name else saved
        ]:
            check_against(spec, runs)
            chosen = [run for run in runs if matches(run, spec.where)]
            if not chosen:
                raise UserError(f"{spec.name}: no run matches {spec.where}")
            scenes = split_scenes(chosen, spec.metric)
            plain = replace(spec, labels={})
            labels = {pool.label for scene in scenes for pool in split_pools(scene.runs, plain)}
            require_known(f"{spec.name}: no line is labelled", spec.labels, labels)
            require_known(
                f"{spec.name}: no line is labelled", [*spec.order, *spec.colours], {*labels, *spec.labels.values()}
            )
            if len({spec.labels.get(label, label) for label in labels}) < len(labels):
                raise UserError(
                    f"{spec.name}: two lines would have the same label; different settings are never pooled"
                )
            requests.append((spec, chosen))
    return requests


def _of(spec: Spec, metric: str) -> Spec:
    """The spec for another metric, under a name that says so."""
    if "{metric}" in spec.name:
        return replace(spec, name=spec.name.replace("{metric}", slug(metric)), metric=(metric,))
    return spec if metric == spec.metric[0] else replace(spec, name=f"{spec.name}-{slug(metric)}", metric=(metric,))


def _results(scene: Scene, spec: Spec, palette: Palette) -> Iterator[tuple[str, Chart | Table]]:
    if spec.kind == "tests" and not any(run.tests for run in scene.runs):
        return
    pools: list[Pool] = split_pools(scene.runs, spec)
    result: Chart | Table | None = None
    match spec.kind:
        case "curves":
            result = curves(scene, pools, spec, palette)
        case "scores":
            result = scores(scene, pools, spec)
        case "transfer":
            result = transfer(scene, pools, spec)
        case "hyperparameters":
            result = hyperparameters(pools, spec)
        case "tests":
            if both := evaluations(scene, pools, spec, palette):
                yield f"{spec.name}-table-{scene.slug}", both[1]
                result = both[0]
    if result:
        yield f"{spec.name}-{scene.slug}", result


def _redraw(path: Path, into: Path | None) -> None:
    files = [file for file in sorted(path.glob("*.csv")) if is_chart(file)] if path.is_dir() else [path]
    if not files:
        raise UserError(f"{path} holds no CSV file of a figure")
    for file, chart in [(file, read_chart(file)) for file in files]:
        stem = _made(into or file.parent) / file.stem
        draw(chart, stem)
        print(f"{stem}.png (and .pdf)")


def _made(folder: Path) -> Path:
    try:
        folder.expanduser().mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(f"Cannot write to {folder}: {error.strerror}. Name another folder with into=DIR.") from None
    return folder.expanduser()
