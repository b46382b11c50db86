"""usage: python -m tlcrl.launch.private_slurm start|stop DIR

A one-node SLURM of your own that listens on loopback only, for trying out and testing the launcher. It needs root,
and Debian's slurmctld, slurmd, slurm-client and munge. `start` prints the line that points SLURM's commands at it.
"""

import contextlib
import os
import re
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import psutil

from tlcrl.errors import UserError

_DAEMONS = ("munged", "slurmctld", "slurmd")
_CONFIG = """\
ClusterName=tlcrl
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={controller_port}
SlurmdPort={node_port}
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket={folder}/munge.socket,cred_expire=10
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SchedulerParameters=sched_interval=1,batch_sched_delay=0
SlurmdParameters=config_overrides
ReturnToService=2
MaxArraySize={array_limit}
NodeName={host} NodeAddr=127.0.0.1 CPUs={cpus} RealMemory={megabytes}
PartitionName=private Nodes=ALL Default=YES MaxTime=INFINITE State=UP
"""


def obstacle() -> str | None:
    """Why it cannot run here, if so."""
    if missing := [program for program in (*_DAEMONS, "sbatch") if not shutil.which(program)]:
        return f"no {', '.join(missing)}: apt-get install slurmctld slurmd slurm-client munge"
    return "a private SLURM needs root" if os.geteuid() else None


def start(folder: Path, *, cpus: int | None = None, array_limit: int = 1001) -> Path:
    """Gives the value for SLURM_CONF."""
    if reason := obstacle():
        raise UserError(reason)
    folder = folder.resolve()
    if not re.fullmatch(r"[\w/.-]{1,90}", str(folder), re.ASCII):
        raise UserError(f"{folder}: slurm.conf and munge's socket need a short path, without spaces or accents")
    if _daemons(folder):
        raise UserError(f"A private SLURM already runs in {folder}.")
    for name in ("state", "spool"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    (key := folder / "munge.key").touch(0o600)
    key.write_bytes(os.urandom(128))
    with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
        ports = {"controller_port": first.getsockname()[1], "node_port": second.getsockname()[1]}
    host, megabytes = socket.gethostname().partition(".")[0], psutil.virtual_memory().total // 2**20
    node = {"host": host, "cpus": cpus or os.cpu_count(), "megabytes": megabytes}
    (config := folder / "slurm.conf").write_text(
        _CONFIG.format(folder=folder, array_limit=array_limit, **node, **ports)
    )

    munge_files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed")]
    try:
        _spawn(folder, "munged", "--foreground", "--force", f"--socket={folder}/munge.socket", *munge_files)
        _await(folder, "munge", "--no-input", f"--socket={folder}/munge.socket")
        _spawn(folder, "slurmctld", "-D", "-c", "-f", str(config))
        _spawn(folder, "slurmd", "-D", "-c", "-f", str(config))
        _await(folder, "sinfo", "--noheader", "--states=idle", "--responding", "--format=%n")
    except BaseException:
        _end(_daemons(folder))
        raise
    return config


def stop(folder: Path) -> None:
    folder = folder.resolve()
    if daemons := _daemons(folder):
        _output(folder, "scancel", "--user=root")
        with contextlib.suppress(UserError):  # slurmd must outlive the jobs, which take a moment to save
            _await(folder, "squeue", "--noheader", until_silent=True)
        _end(daemons)


def _spawn(folder: Path, *command: str) -> None:
    with (folder / f"{command[0]}.log").open("wb") as log:
        daemon = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=_environment(folder), start_new_session=True
        )
    (folder / f"{command[0]}.started").write_text(str(daemon.pid))


def _daemons(folder: Path) -> list[psutil.Process]:
    """Those that were started for this folder and still run; a pid alone may since be another process's."""
    found = []
    for record in folder.glob("*.started"):
        with contextlib.suppress(psutil.NoSuchProcess):
            process = psutil.Process(int(record.read_text()))
            if process.name() in _DAEMONS and any(f"{folder}/" in word for word in process.cmdline()):
                found.append(process)
    return found


def _end(daemons: list[psutil.Process]) -> None:
    for daemon in sorted(daemons, key=psutil.Process.name, reverse=True):  # munged last, as the others use it
        daemon.terminate()
        for survivor in psutil.wait_procs([daemon], timeout=5)[1]:
            survivor.kill()


def _await(folder: Path, *command: str, until_silent: bool = False) -> None:
    deadline = time.monotonic() + 45
    while bool(_output(folder, *command)) == until_silent:
        if time.monotonic() > deadline:
            raise UserError(f"The private SLURM does not answer {command[0]}. Its logs are in {folder}.")
        time.sleep(0.2)


def _output(folder: Path, *command: str) -> bytes:
    return subprocess.run(command, env=_environment(folder), capture_output=True, check=False).stdout


def _environment(folder: Path) -> dict[str, str]:
    return {"PATH": os.environ["PATH"], "SLURM_CONF": str(folder / "slurm.conf")}


if __name__ == "__main__":
    try:
        match sys.argv[1:]:
            case ["start", place]:
                print(f"export SLURM_CONF={start(Path(place))}")
            case ["stop", place]:
                stop(Path(place))
            case _:
                sys.exit(__doc__)
    except UserError as error:
        sys.exit(f"error: {error}")
