"""usage: tlcrl clean [out=DIR] [dry_run=true]

Deletes the checkpoints of the finished runs below DIR (default: runs). Their metrics and policies stay, so they can
still be drawn, evaluated and reused, but no longer continued with a larger budget.
"""

import contextlib
from pathlib import Path

from tlcrl.commands.arguments import parse
from tlcrl.config.schema import checked
from tlcrl.launch import report
from tlcrl.launch.ownership import Census
from tlcrl.store.folder import RunBusyError, RunFolder


@checked
class Arguments:
    out: Path = Path("runs")
    dry_run: bool = False


def main(argv: list[str]) -> int:
    arguments = parse(Arguments, argv)
    runs = Census().below(arguments.out.expanduser())
    finished = [run.folder for run in runs if run.state == "done"]
    freed = [size for folder in finished if (size := _clean(folder, arguments.dry_run))]
    print(
        f"{'Would free' if arguments.dry_run else 'Freed'} {report.size(sum(freed))} in "
        f"{report.plural(len(freed), 'finished run')}; {len(runs) - len(finished)} unfinished left alone."
    )
    return 0


def _clean(folder: RunFolder, dry_run: bool) -> int:
    freed = 0
    with contextlib.suppress(RunBusyError), folder.locked(patience=0):
        if folder.status()["state"] == "done":  # it may have been extended since we looked
            drafts = folder.path.glob(".*.draft")  # what a killed job was writing
            for file in filter(Path.exists, (*folder.checkpoint_files, *drafts)):
                freed += file.stat().st_size
                if not dry_run:
                    file.unlink()
    return freed
