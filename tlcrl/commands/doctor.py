"""usage: tlcrl doctor

Checks SUMO, torch, SLURM and W&B, and says how to mend what is wrong. SLURM and W&B are optional.
"""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from importlib.metadata import PackageNotFoundError, requires, version

from tlcrl.errors import UserError
from tlcrl.launch import scheduler

_SUMO_PACKAGES = ("eclipse-sumo", "libsumo", "sumo-data", "sumolib", "traci")
Finding = tuple[str, str]  # ok, note or FAIL, and the words for it


def main(argv: list[str]) -> int:
    if argv:
        raise UserError(f"{argv[0]}: doctor takes no arguments")
    checks: dict[str, Callable[[], Finding]] = {
        "SUMO": _sumo, "torch": _torch, "cache": _cache, "SLURM": _slurm, "W&B": _wandb,
    }  # fmt: skip
    failed = False
    for name, check in checks.items():
        try:
            verdict, words = check()
        except UserError as error:
            verdict, words = "FAIL", str(error)
        except (PackageNotFoundError, ModuleNotFoundError) as error:
            verdict, words = "FAIL", f"{error}. Install tlcrl again, which brings its dependencies."
        failed |= verdict == "FAIL"
        print(f"{verdict:<5} {name:<6} {words}", flush=True)
    return int(failed)


def _sumo() -> Finding:
    from tlcrl.traffic.tools import missing_library, run_tool

    if wrong := [_pin(name) for name in _SUMO_PACKAGES if f"{name}=={version(name)}" != _pin(name)]:
        return "FAIL", f"its packages must be of one version: pip install {' '.join(wrong)}"
    run_tool("netconvert", "--version")
    works, output = _try_python("import libsumo")
    if not works:
        return "FAIL", missing_library(output) or f"{output}. Mend: pip install --force-reinstall {_pin('libsumo')}"
    return "ok", f"{version('eclipse-sumo')}, with libsumo"


def _torch() -> Finding:
    works, output = _try_python(
        "import torch; torch.ones(2, 2) @ torch.ones(2, 2);"
        "print(torch.__version__, 'with', torch.cuda.get_device_name() if torch.cuda.is_available() else 'no GPU')"
    )
    return ("ok", output) if works else ("FAIL", f"{output}. Mend: pip install --force-reinstall torch")


def _cache() -> Finding:
    from tlcrl.traffic.cache import cache_root

    try:
        cache_root().mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=cache_root()).close()
    except OSError as error:
        return "FAIL", f"{error}. Set TLCRL_CACHE to a folder that you can write."
    return "ok", f"{cache_root()} holds generated networks and demand"


def _slurm() -> Finding:
    missing = [command for command in ("sbatch", "srun", "squeue", "scancel", "scontrol") if not shutil.which(command)]
    if missing:
        return "note", f"no {', '.join(missing)}, so sweeps run on this machine. On a cluster, try `module load slurm`."
    if not scheduler.is_configured():
        return "note", "no cluster is configured, so sweeps run on this machine. Is this a login node?"
    partitions = scheduler.ask("sinfo", "--noheader", "--format=%P").split()
    return "ok", f"sweeps go to the cluster; partitions {', '.join(partitions)}; arrays of {scheduler.array_limit()}"


def _wandb() -> Finding:
    from tlcrl.tracking.account import diagnose

    works, words = diagnose()
    return "ok" if works else "note", words


def _pin(package: str) -> str:
    return next(line for line in requires("tlcrl") or [] if line.startswith(f"{package}=="))


def _try_python(code: str) -> tuple[bool, str]:
    """In a process of its own, since a broken binary can crash on import. Gives the last line of its output."""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, errors="replace", check=False)
    lines = (done.stderr if done.returncode else done.stdout).strip().splitlines()
    return not done.returncode, lines[-1] if lines else f"Python ended with code {done.returncode}"
