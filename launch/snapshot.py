"""A copy of the code for queued jobs, so that editing the checkout does not change what they run."""

import shutil
import site
import sys
from pathlib import Path

from tlcrl.atomic import write_json
from tlcrl.runs.provenance import versions


def take_snapshot(into: Path, out: Path) -> None:
    """Copy tlcrl, and each loaded module or package that is not installed: planning has imported the user's own."""
    installed = [Path(prefix).resolve() for prefix in (sys.prefix, sys.base_prefix, site.getusersitepackages())]
    into.mkdir(parents=True)

    def unwanted(folder: str, names: list[str]) -> list[str]:
        return [name for name in names if name.startswith((".", "__pycache__")) or Path(folder, name) == out]

    for name, module in sorted(sys.modules.copy().items()):
        origin = getattr(vars(module).get("__spec__"), "origin", None) if hasattr(module, "__dict__") else None
        if not origin or name.startswith(("__", "hydra_plugins")) or not (file := Path(origin).resolve()).is_file():
            continue
        if name.partition(".")[0] != "tlcrl" and any(map(file.is_relative_to, installed)):
            continue
        place = into.joinpath(*name.split("."))
        if file.name == "__init__.py":
            if not place.exists():  # else it came with its parent
                shutil.copytree(file.parent, place, ignore=unwanted)
        elif not (copy := place.with_name(file.name)).exists():
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, copy)
    write_json(into / "commit.json", {key: versions()[key] for key in ("commit", "dirty")})
