"""A copy of the code for queued jobs, so that editing the checkout does not change what they run."""

import shutil
from collections.abc import Iterable
from importlib.resources import files
from pathlib import Path

from tlcrl.atomic import write_json
from tlcrl.config.own_code import is_installed, is_users_folder, root_of
from tlcrl.config.settings import Settings, flatten
from tlcrl.runs.provenance import users_modules, versions

_OURS = ("tlcrl", "tlcrl.analysis", "tlcrl.conf", "tlcrl.launch")  # in a checkout, they lie side by side


def take_snapshot(into: Path, out: Path, jobs: Iterable[Settings]) -> None:
    """Copy tlcrl and the user's own parts. Whatever else is on PYTHONPATH stays there, and the jobs inherit that."""

    def unwanted(folder: str, names: list[str]) -> list[str]:
        return [name for name in names if name.startswith((".", "__pycache__")) or Path(folder, name) == out]

    sources = {Path(*name.split(".")): Path(str(files(name))) for name in _OURS}
    for settings in jobs:
        sources |= _own_code(settings)
    for place, source in sources.items():
        if source.is_dir():
            shutil.copytree(source, into / place, ignore=unwanted, dirs_exist_ok=True)
        else:
            (into / place).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, into / place)
    write_json(into / "commit.json", {key: versions()[key] for key in ("commit", "dirty")})


def _own_code(settings: Settings) -> dict[Path, Path]:
    """By their places on the search path, the modules and packages that lie with the user's parts."""
    modules = users_modules(settings)
    roots = {name: root_of(name, file) for name, file in modules.items()}
    parts = {value.rpartition(".")[0] for key, value in flatten(settings.config).items() if key.endswith("._target_")}
    homes = {
        root for name, root in roots.items() if is_users_folder(root) or (name in parts and not is_installed(root))
    }
    found = {}
    for name, file in modules.items():
        if roots[name] in homes:
            source = file.resolve().parent if file.stem == "__init__" else file.resolve()
            found[source.relative_to(roots[name])] = source
    return found
