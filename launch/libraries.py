"""usage: python -m tlcrl.launch.libraries

Installs the system libraries that SUMO lacks here. Without root, it prints the line that does.
"""

import ctypes
import os
import shutil
import subprocess
import sys

from tlcrl.traffic.tools import SYSTEM_LIBRARIES


def installation() -> list[list[str]]:
    """The commands that install what is missing; none if nothing is."""
    missing = [packages for library, packages in SYSTEM_LIBRARIES.items() if not _loads(library)]
    if not missing or sys.platform != "linux":
        return []
    debian, red_hat = zip(*missing, strict=True)
    if shutil.which("dnf") and not shutil.which("apt-get"):
        return [["dnf", "install", "-y", *red_hat]]
    return [["apt-get", "update", "-qq"], ["apt-get", "install", "-y", "-qq", "--no-install-recommends", *debian]]


def main() -> int:
    if not (commands := installation()):
        return 0
    if os.geteuid() == 0 and shutil.which(commands[0][0]):
        print("Installing the system libraries that SUMO needs.", flush=True)
        environment = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
        if not any(subprocess.run(command, env=environment, check=False).returncode for command in commands):
            return 0
    line = " && ".join(f"sudo {' '.join(command)}" for command in commands)
    print(f"SUMO needs system libraries. Install them with the line below, or use environment.yml.\n{line}")
    return 1


def _loads(library: str) -> bool:
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True


if __name__ == "__main__":
    sys.exit(main())
