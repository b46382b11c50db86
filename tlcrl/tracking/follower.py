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
from dataclasses import dataclass, field
from pathlib import Path

from tlcrl.errors import UserError
from tlcrl.store.folder import RunFolder
from tlcrl.store.mirroring import home
from tlcrl.tracking.mirror import GRACE

POLL = 5.0  # seconds between looks at the run folder
RETRY = 60.0  # seconds between attempts
PATIENCE = 3  # seconds that the server may take to answer before it counts as unreachable
_log = logging.getLogger(__name__)


@dataclass
class Follower:
    folder: RunFolder
    project: str
    entity: str | None
    ended: threading.Event = field(default_factory=threading.Event)

    def run(self, mode: str) -> bool:
        """Whether the run got as far as the mode and the user's login allow."""
        # SLURM signals every process of a job, and the last rows are yet to come.
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2):
            signal.signal(number, signal.SIG_IGN)
        threading.Thread(target=self._watch_training, daemon=True).start()

        # The import is most of what a mirror costs, and it makes no garbage worth looking for.
        gc.disable()
        from tlcrl.tracking import account

        gc.freeze()
        gc.enable()

        if mode == "offline" or (mode == "auto" and not account.prefers_online()):
            return self._persist(online=False)
        uploaded = self._persist(online=True)
        if not uploaded and mode == "auto":
            self._persist(online=False)
        return uploaded

    def _persist(self, *, online: bool) -> bool:
        """Follow until training ends, starting over after each failure."""
        from tlcrl.tracking import account

        while True:
            is_last_chance = self.ended.is_set()
            try:
                self._follow(online=online)
                return True
            except UserError as error:
                _log.warning("%s", error)
                is_last_chance = True  # an absent server is not worth delaying the exit for
            except Exception:
                _log.exception("The mirror failed.")
            finally:
                account.disconnect()
            if self.ended.wait(RETRY) and is_last_chance:
                return False

    def _follow(self, *, online: bool) -> None:
        from tlcrl.tracking import account, upload

        api = account.connect(PATIENCE) if online else None
        for earlier in home(self.folder).glob("*run-*"):  # each of the client's folders covers the whole run
            shutil.rmtree(earlier, ignore_errors=True)
        with upload.opened(self.folder, api, self.project, self.entity, scratch=self.folder.path, wait=GRACE) as run:
            while not self.ended.is_set():
                run.catch_up()
                self.ended.wait(POLL)
            run.catch_up()

    def _watch_training(self) -> None:
        """Never outlive training for long, whatever the main thread is stuck in. W&B's process follows this one."""
        if os.read(sys.stdin.fileno(), 1):
            self.ended.set()
            time.sleep(GRACE)
        os._exit(1)


if __name__ == "__main__":
    logging.basicConfig(format="%(asctime)s %(message)s")
    path, mode, project, entity = sys.argv[1:]
    complete = Follower(RunFolder(Path(path)), project, entity or None).run(mode)
    os._exit(not complete)  # without unloading the client, which is slow
