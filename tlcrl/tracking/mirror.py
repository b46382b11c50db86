"""Mirrors a run to W&B while it trains.

All W&B code runs in a child process that reads the run folder, so nothing it does or suffers can reach training.
"""

import logging
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from tlcrl.errors import UserError
from tlcrl.store.folder import RunFolder
from tlcrl.store.mirroring import home
from tlcrl.tracking import login

if TYPE_CHECKING:
    from tlcrl.config.settings import Wandb

GRACE = 8.0  # seconds for the last upload; it comes out of the 30 that SLURM grants a preempted job
_log = logging.getLogger(__name__)


@contextmanager
def mirrored(folder: RunFolder, options: Wandb) -> Iterator[None]:
    """Enter once metrics.jsonl has been cut back to the checkpoint, and leave once the final state is reported."""
    follower = _start(folder, options) if _is_wanted(options.mode) else None
    try:
        yield
    finally:
        if follower:
            _stop(follower, folder)


def _is_wanted(mode: str) -> bool:
    if mode != "auto":
        return mode != "disabled"
    chosen = login.setting("mode")
    return chosen in ("offline", "dryrun") or (chosen != "disabled" and login.is_logged_in())


def _start(folder: RunFolder, options: Wandb) -> subprocess.Popen[bytes] | None:
    arguments = [str(folder.path), options.mode, options.project, options.entity or ""]
    # The client imports numpy, whose idle threads would spin on every core.
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"}
    environment.pop("WANDB_SERVICE", None)  # it belongs to a W&B run of the caller's own
    try:
        with (home(folder) / "mirror.log").open("ab") as log:
            return subprocess.Popen(
                [sys.executable, "-m", "tlcrl.tracking.follower", *arguments],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                env=environment,
                start_new_session=True,  # out of reach of the terminal: no Ctrl-C, no prompt
            )
    except (OSError, UserError) as error:
        _log.warning("%s trains without its W&B mirror: %s", folder.path.name, error)
        return None


def _stop(follower: subprocess.Popen[bytes], folder: RunFolder) -> None:
    try:
        follower.communicate(b"\n", timeout=GRACE)
    except subprocess.TimeoutExpired:
        pass
    finally:
        follower.kill()
        follower.wait()
    if follower.returncode:
        _log.warning(
            "W&B did not get all of %s (see wandb/mirror.log in it). `tlcrl sync` uploads the rest.", folder.path.name
        )
