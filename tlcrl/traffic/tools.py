"""SUMO's programs, from its makers' wheels."""

import os
import re
import subprocess
import sys
from importlib.metadata import distribution
from pathlib import Path

from tlcrl.errors import UserError

SUMO_HOME = Path(str(distribution("eclipse-sumo").locate_file("sumo")))

# Library: its Debian and its Red Hat package. The wheels link to these even when nothing is drawn.
SYSTEM_LIBRARIES = {
    "libGL.so.1": ("libgl1", "mesa-libGL"),
    "libX11.so.6": ("libx11-6", "libX11"),
    "libXext.so.6": ("libxext6", "libXext"),
    "libXrender.so.1": ("libxrender1", "libXrender"),
    "libatomic.so.1": ("libatomic1", "libatomic"),
    "libexpat.so.1": ("libexpat1", "expat"),
}


def binary(name: str) -> str:
    return str(SUMO_HOME / "bin" / name)


def tool_environment() -> dict[str, str]:
    # A conda environment brings the system libraries, but only Python itself looks for them there.
    libraries = filter(None, (os.environ.get("LD_LIBRARY_PATH"), f"{sys.base_prefix}/lib"))
    return os.environ | {"SUMO_HOME": str(SUMO_HOME), "LD_LIBRARY_PATH": os.pathsep.join(libraries)}


def run_tool(name: str, *arguments: object, cwd: Path | None = None) -> str:
    """Run netconvert, duarouter or the like, and give its output."""
    done = subprocess.run(
        [binary(name), *map(str, arguments)],
        cwd=cwd,
        env=tool_environment(),
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
    if done.returncode:
        raise UserError(missing_library(done.stderr) or f"{name} failed: {sumo_errors(done.stderr)}")
    return done.stdout


def sumo_errors(log: str) -> str:
    """SUMO's first errors on one line, without its warnings."""
    errors = re.findall(r"^Error: (.*(?:\n .*)*)", log, re.MULTILINE)
    return " ".join(" ".join(errors[:3] or [log[-500:]]).split())


def missing_library(loader_message: str) -> str | None:
    """Advice, if the message is the dynamic loader's complaint about a library that SUMO needs."""
    for library, (debian, red_hat) in SYSTEM_LIBRARIES.items():
        if library in loader_message:
            return (
                f"SUMO needs the system library {library}. Install it with `apt-get install {debian}` or "
                f"`dnf install {red_hat}`. Without root, use the conda environment in environment.yml."
            )
    return None
