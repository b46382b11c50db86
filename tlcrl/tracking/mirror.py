"""Mirrors a run to W&B while it trains.

All W&B code runs in a child process that reads the run folder, so nothing it does or suffers can reach training.
"""

import logging
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from tlcrl.store.folder import RunFolder

if TYPE_CHECKING:
    from tlcrl.config.settings import Wandb

GRACE = 8.0  # seconds for the last upload; it comes out of the 30 that SLURM grants a preempted job
_log = logging.getLogger(__name__)


def home(folder: RunFolder) -> Path:
    """Where the client keeps its files, and we keep ours beside them."""
    return folder.path / "wandb"


@contextmanager
def mirrored(folder: RunFolder, options: Wandb) -> Iterator[None]:
    """Enter once metrics.jsonl has been cut back to the checkpoint, and leave once the final state is reported."""
    disabled = options.mode == "disabled" or (options.mode == "auto" and os.environ.get("WANDB_MODE") == "disabled")
    follower = None if disabled else _start(folder, options)
    try:
        yield
    finally:
        if follower:
            _stop(follower, folder)


def _start(folder: RunFolder, options: Wandb) -> subprocess.Popen[bytes] | None:
    arguments = [str(folder.path), options.mode, options.project, options.entity or ""]
    # The client imports numpy, whose idle threads would spin on every core.
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"}
    environment.pop("WANDB_SERVICE", None)  # it belongs to a W&B run of the caller's own
    try:
        home(folder).mkdir(exist_ok=True)
        with (home(folder) / "mirror.log").open("ab") as log:
            return subprocess.Popen(
                [sys.executable, "-m", "tlcrl.tracking.follower", *arguments],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                env=environment,
                start_new_session=True,  # out of reach of the terminal: no Ctrl-C, no prompt
            )
    except OSError as error:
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
