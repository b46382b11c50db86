"""Upload run folders to W&B. Only what is missing there is sent, so it is safe to repeat, also while jobs run.

out=DIR         the runs at or below DIR (runs)
project=NAME    PROJECT or ENTITY/PROJECT (each run's own wandb.project and wandb.entity)
"""

import functools
import sys
import tempfile
import time
from pathlib import Path

import wandb
from filelock import Timeout

from tlcrl.commands.arguments import parse
from tlcrl.config.schema import checked
from tlcrl.errors import UserError
from tlcrl.store.folder import RunFolder, find_runs
from tlcrl.store.mirroring import is_pulled, wandb_id, writer_lock
from tlcrl.tracking import account, upload
from tlcrl.tracking.contents import Contents

UPLOAD_WAIT = 300.0  # seconds for one run
CONFIRMATION_PAUSES = (0, 1, 2, 4, 8, 16)  # seconds; the server takes a moment to show what it has received


@checked
class Arguments:
    out: Path = Path("runs")
    project: str | None = None


def main(argv: list[str]) -> int:
    arguments = parse(Arguments, argv)
    folders = [folder for folder in find_runs(arguments.out.expanduser()) if not is_pulled(folder)]
    folders = [folder for folder in folders if folder.has_trained()]
    if not folders:
        raise UserError(f"No run in {arguments.out} has trained yet. Name the folder of the runs with out=DIR.")
    failures = 0
    with account.connected() as api:
        for folder in folders:
            try:
                print(f"{folder.path.name}: {sync(folder, api, arguments.project)}", flush=True)
            except (UserError, OSError, wandb.errors.Error) as error:
                print(f"{folder.path.name}: FAILED. {error}", file=sys.stderr, flush=True)
                failures += 1
    return int(failures > 0)


def sync(folder: RunFolder, api: wandb.Api, destination: str | None) -> str:
    """Returns what was done."""
    folder.rows(folder.status())  # refuses a damaged file
    own = folder.config()["wandb"]
    entity, project = account.locate(api, destination or own["project"], own["entity"])
    on_server = functools.partial(_on_server, api, f"{entity}/{project}", wandb_id(folder))
    try:
        with writer_lock(folder).acquire(timeout=0), tempfile.TemporaryDirectory() as scratch:
            if on_server() == Contents.of_folder(folder):
                return "up to date"
            with upload.opened(folder, api, project, entity, scratch=Path(scratch), wait=UPLOAD_WAIT) as session:
                sent = session.catch_up()
            # The client reports no error when the server refuses rows.
            for pause in CONFIRMATION_PAUSES:
                time.sleep(pause)
                if on_server() == sent:
                    return f"uploaded to {entity}/{project}, which now has its {len(sent.lines)} rows"
    except Timeout:
        return "left to its job, which is uploading it"
    raise UserError("W&B does not show all that was sent. Run `tlcrl sync` again later.")


def _on_server(api: wandb.Api, path: str, run_id: str) -> Contents | None:
    runs = account.find(api, path, {"name": run_id})
    return Contents.of_server(runs[0]) if runs else None
