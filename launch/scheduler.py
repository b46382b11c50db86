"""SLURM's commands. None is allowed to hang, as they do while the controller is away."""

import os
import re
import subprocess

from tlcrl.errors import UserError


class SlurmError(UserError):
    """A command is missing, failed or did not answer."""


def ask(*command: str, seconds: float = 30) -> str:
    # SQUEUE_PARTITION and its like, which people keep in their profile, would hide jobs.
    environment = {key: value for key, value in os.environ.items() if not key.startswith(("SQUEUE_", "SCANCEL_"))}
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=seconds, check=False, env=environment)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise SlurmError(f"{command[0]}: {error}") from None
    if done.returncode:
        raise SlurmError(f"{command[0]}: {(done.stderr or done.stdout).strip()}")
    return done.stdout


def controller_answers() -> bool:
    """`sbatch` can be installed where no cluster runs."""
    try:
        return " is UP" in ask("scontrol", "ping", seconds=5)
    except SlurmError:
        return False


def queue(uid: int) -> dict[str, tuple[str, str]]:
    """The state of each of a user's jobs that has not ended, and why it waits. Not every cluster has `sacct`."""
    lines = ask("squeue", f"--user={uid}", "--all", "--array", "--noheader", "--format=%i %T %r").splitlines()
    return {job: (state, reason) for job, state, reason in (line.split(maxsplit=2) for line in lines)}


def array_limit() -> int:
    limits = re.findall(r"(?:MaxArraySize\s*= |max_array_tasks=)(\d+)", ask("scontrol", "show", "config"))
    return max(1, min(map(int, limits)))
