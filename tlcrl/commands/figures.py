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
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from tlcrl.analysis.chart import Chart, is_chart, read_chart
from tlcrl.analysis.curves import curves
from tlcrl.analysis.drawing import draw
from tlcrl.analysis.evaluations import evaluations
from tlcrl.analysis.grouping import Pool, Scene, split_pools, split_scenes
from tlcrl.analysis.hyperparameters import hyperparameters
from tlcrl.analysis.palette import Palette
from tlcrl.analysis.records import Run, read_runs
from tlcrl.analysis.scores import scores
from tlcrl.analysis.selection import own_requests, usual_requests
from tlcrl.analysis.spec import Spec, read_specs, require_metrics
from tlcrl.analysis.tables import Table
from tlcrl.analysis.transfer import transfer
from tlcrl.commands.arguments import parse
from tlcrl.config.schema import checked
from tlcrl.errors import UserError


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
    requests = own_requests(own, runs, arguments.metric) if own else usual_requests(runs, arguments.metric)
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
