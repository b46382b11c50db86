"""usage: tlcrl clean [out=DIR] [dry_run=true]

Deletes the checkpoints of the finished runs below DIR (default: runs). Their metrics and policies stay, so they can
still be drawn, evaluated and reused, but no longer continued with a larger budget. A run whose policy or metrics
are damaged keeps its checkpoints.
"""

import sys
from pathlib import Path

from tlcrl.commands.arguments import parse
from tlcrl.config.schema import checked
from tlcrl.errors import DamagedError
from tlcrl.launch import report
from tlcrl.launch.ownership import Census
from tlcrl.store.folder import RunBusyError
from tlcrl.store.journal import free_checkpoints


@checked
class Arguments:
    out: Path = Path("runs")
    dry_run: bool = False


def main(argv: list[str]) -> int:
    arguments = parse(Arguments, argv)
    runs = Census().below(arguments.out.expanduser())
    freed, faults = [], [run.note for run in runs if run.state == "damaged"]
    for run in runs:
        try:
            if run.state == "done" and (size := free_checkpoints(run.folder, dry_run=arguments.dry_run)):
                freed.append(size)
        except DamagedError as error:
            faults.append(str(error))
        except RunBusyError:
            pass
    unfinished = sum(run.state not in ("done", "damaged") for run in runs)
    print(
        f"{'Would free' if arguments.dry_run else 'Freed'} {report.size(sum(freed))} in "
        f"{report.plural(len(freed), 'finished run')}; {unfinished} unfinished left alone."
    )
    for fault in faults:
        print(f"{fault}. Its checkpoints are kept, so that its training command can mend it.", file=sys.stderr)
    return int(bool(faults))
