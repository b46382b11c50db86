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
from contextlib import ExitStack
from pathlib import Path
from typing import Literal

from tlcrl.analysis.chart import is_chart, read_chart
from tlcrl.analysis.figures import draw_requests, draw_usual
from tlcrl.analysis.gallery import Gallery, draw, made
from tlcrl.analysis.labels import slug
from tlcrl.analysis.records import no_results, read_runs
from tlcrl.analysis.selection import own_requests, usual_requests
from tlcrl.analysis.spec import read_specs, require_metrics
from tlcrl.commands.arguments import parse
from tlcrl.config.schema import checked
from tlcrl.errors import UserError
from tlcrl.store.folder import find_runs


@checked
class Source:
    """The arguments that say which runs to read, and where the results go."""

    out: Path = Path("runs")
    on_change: Literal["split", "accept"] = "split"
    into: Path | None = None

    def gallery(self) -> Gallery:
        return Gallery(self.into or self.out / "figures")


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
    root, accept = arguments.out.expanduser(), arguments.on_change == "accept"
    with ExitStack() as cleanup:
        if arguments.wandb:
            from tlcrl.tracking.pull import pull  # wandb is slow to import

            root = (arguments.into or arguments.out / "figures").expanduser() / ".wandb" / slug(arguments.wandb)
            pull(arguments.wandb, root)
        if own or arguments.metric:
            runs = read_runs(root, accept_changes=accept)
            require_metrics(arguments.metric, runs)
            requests = own_requests(own, runs, arguments.metric) if own else usual_requests(runs, arguments.metric)
            gallery = cleanup.enter_context(arguments.gallery())
            stems = draw_requests(gallery, requests, insist=bool(own))
        elif folders := find_runs(root):
            gallery = cleanup.enter_context(arguments.gallery())
            stems = draw_usual(gallery, root, folders, accept_changes=accept)
        else:
            raise no_results(root, folders)
    print(*map(gallery.files_of, stems), f"{gallery.page} shows them all.", sep="\n")
    for note in (notes := gallery.notes_of(stems)):
        print(note, file=sys.stderr)
    if any("training code differs" in note for note in notes) and not accept:
        print("Runs of different code are not averaged. Add on_change=accept to average them.", file=sys.stderr)
    return 0


def _redraw(path: Path, into: Path | None) -> None:
    files = [file for file in sorted(path.glob("*.csv")) if is_chart(file)] if path.is_dir() else [path]
    if not files:
        raise UserError(f"{path} holds no CSV file of a figure")
    for file, chart in [(file, read_chart(file)) for file in files]:
        stem = made(into or file.parent) / file.stem
        draw(chart, stem)
        print(f"{stem}.png (and .pdf)")
