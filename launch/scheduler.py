"""SLURM's commands. None is allowed to hang, as they do while the controller is away."""

import os
import re
import shutil
import subprocess
from collections.abc import Sequence

from tlcrl.errors import UserError

PATIENCE = 60.0  # seconds; a busy controller can take most of them


class SlurmError(UserError):
    """A command is missing, failed or did not answer."""


def ask(*command: str) -> str:
    done = _run(command)
    if done.returncode:
        raise SlurmError(f"{command[0]}: {(done.stderr or done.stdout).strip()}")
    return done.stdout


def is_configured() -> bool:
    """Whether this machine belongs to a cluster; `sbatch` can be installed where none runs.

    A controller that is slow or down raises SlurmError, since this may be a login node, which is no place for a sweep.
    """
    if not shutil.which("scontrol"):
        return False
    try:
        answer = _run(("scontrol", "ping")).stdout
    except SlurmError as error:
        answer = str(error)
    else:
        if " is UP" in answer or " is DOWN" not in answer:
            return " is UP" in answer
    raise SlurmError(
        f"SLURM is configured here, but its controller does not answer ({answer.strip().splitlines()[0]}). "
        "Try again later, or add hydra/launcher=local to train on this machine."
    )


def _run(command: Sequence[str]) -> subprocess.CompletedProcess[str]:
    # SQUEUE_PARTITION and its like, which people keep in their profile, would hide jobs.
    environment = {key: value for key, value in os.environ.items() if not key.startswith(("SQUEUE_", "SCANCEL_"))}
    try:
        return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, check=False, env=environment)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise SlurmError(f"{command[0]}: {error}") from None


def queue(uid: int) -> dict[str, tuple[str, str]]:
    """The state of each of a user's jobs that has not ended, and why it waits. Not every cluster has `sacct`."""
    lines = ask("squeue", f"--user={uid}", "--all", "--array", "--noheader", "--format=%i %T %r").splitlines()
    return {job: (state, reason) for job, state, reason in (line.split(maxsplit=2) for line in lines)}


def array_limit() -> int:
    limits = re.findall(r"(?:MaxArraySize\s*= |max_array_tasks=)(\d+)", ask("scontrol", "show", "config"))
    return max(1, min(map(int, limits)))
