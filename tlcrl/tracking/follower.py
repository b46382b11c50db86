"""The mirror's process. Arguments: run folder, mode, project, entity.

A line on standard input means that training has ended. The end of input without one means that it was killed.
"""

import gc
import logging
import os
import shutil
import signal
import sys
import threading
import time
from pathlib import Path
from typing import TYPE_CHECKING

from tlcrl.errors import UserError
from tlcrl.runs.folder import RunFolder
from tlcrl.tracking.mirror import GRACE, home

if TYPE_CHECKING:
    from tlcrl.tracking.upload import Upload

POLL = 5.0  # seconds between looks at the run folder
RETRY = 30.0  # seconds between attempts after a failure
PATIENCE = 4  # seconds that the server may take to answer before it counts as unreachable
_log = logging.getLogger(__name__)


def main(folder: RunFolder, mode: str, project: str, entity: str | None) -> int:
    """Returns 0 if the run got as far as the mode and the user's login allow."""
    # SLURM signals every process of a job, and the last rows are yet to come.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2):
        signal.signal(number, signal.SIG_IGN)
    ended = threading.Event()
    threading.Thread(target=_watch_training, args=(ended,), daemon=True).start()

    # The import is most of what a mirror costs, and it makes no garbage worth looking for.
    gc.disable()
    from tlcrl.tracking import account, upload

    gc.freeze()
    gc.enable()

    for session in home(folder).glob("*run-*"):  # each session holds the whole run
        shutil.rmtree(session, ignore_errors=True)
    offline = mode == "offline" or (mode == "auto" and not account.prefers_online())
    fell_back = False
    while True:
        try:
            try:
                api = None if offline else account.connect(PATIENCE)
            except UserError as error:
                if mode == "online":
                    raise
                _log.warning("Going offline. %s", error)
                api, offline, fell_back = None, True, True
            mode = mode if offline else "online"  # a later failure is an outage, which may pass
            with upload.opened(folder, api, project, entity, scratch=folder.path, wait=GRACE * 2) as session_upload:
                _follow(session_upload, ended)
            account.disconnect()
            return int(fell_back)
        except Exception:
            _log.exception("The mirror failed.")
            account.disconnect()
            if ended.is_set() or ended.wait(RETRY):
                return 1


def _follow(upload: "Upload", ended: threading.Event) -> None:
    while not ended.is_set():
        upload.catch_up()
        ended.wait(POLL)
    upload.catch_up()


def _watch_training(ended: threading.Event) -> None:
    """Never outlive training for long, whatever the main thread is stuck in. W&B's own process follows this one."""
    if os.read(sys.stdin.fileno(), 1):
        ended.set()
        time.sleep(GRACE)
    os._exit(1)


if __name__ == "__main__":
    logging.basicConfig(format="%(asctime)s %(message)s")
    path, mode, project, entity = sys.argv[1:]
    os._exit(main(RunFolder(Path(path)), mode, project, entity or None))  # unloading W&B takes a tenth of a second
