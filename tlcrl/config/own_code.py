"""The user's own code: the folder named with `--config-dir`, and the modules behind their parts."""

import ast
import functools
import importlib.util
import sys
from collections.abc import Iterable, Iterator
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

from tlcrl.errors import UserError

_VERSIONED = ("builtin:", "tlcrl.", "torch.")  # a run records their versions instead
_own_folders: set[Path] = set()


def open_own_folder(config_dir: Path | str) -> Path:
    """Gives its full path. From now on, `_target_` modules that lie beside the configs can be imported."""
    folder = Path(config_dir).expanduser().resolve()
    if not folder.is_dir():
        raise UserError(f"--config-dir {config_dir}: no such folder")
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    _own_folders.add(folder)
    return folder


def own_modules(targets: Iterable[str]) -> dict[str, Path]:
    """By name, the files of the modules that define `targets`, and of all they import that is not installed."""
    pending = [target.rpartition(".")[0] for target in targets if not target.startswith(_VERSIONED)]
    homes = {name.partition(".")[0] for name in pending}
    found: dict[str, Path] = {}
    while pending:
        name = pending.pop()
        top = name.partition(".")[0]
        if name in found or top == "tlcrl" or top in sys.stdlib_module_names or not (spec := _spec(name)):
            continue
        if spec.origin and (top in homes or not is_installed(root_of(name, Path(spec.origin)))):
            found[name] = Path(spec.origin)
            parent = name.rpartition(".")[0]
            pending += [parent, *_imports(found[name], name if spec.submodule_search_locations else parent)]
    return found


def root_of(module: str, file: Path) -> Path:
    """The entry of the search path from which a module comes."""
    return file.resolve().parents[module.count(".") + (file.stem == "__init__")]


def is_users_folder(root: Path) -> bool:
    return root in _own_folders or root == Path.cwd()


@functools.cache
def is_installed(root: Path) -> bool:
    """Whether an installer fills this folder, as it does site-packages and the folders that `module load` adds."""
    return not is_users_folder(root) and (root.name.endswith("-packages") or any(root.glob("*.dist-info")))


def _spec(name: str) -> ModuleSpec | None:
    """Unlike `find_spec` on a dotted name, this imports nothing."""
    parent, _, last = name.rpartition(".")
    if not parent:
        return importlib.util.find_spec(name) if name not in ("", "__main__") else None
    package = _spec(parent)
    places = package and package.submodule_search_locations
    # Under its full name, a folder without an __init__.py would look for its parent among the imported modules.
    return PathFinder.find_spec(last, list(places)) if places else None


def _imports(file: Path, package: str) -> Iterator[str]:
    """Also those inside functions. A name after `from ... import` may be a module too."""
    for node in ast.walk(ast.parse(file.read_bytes())) if file.suffix == ".py" else ():
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (module, *(f"{module}.{alias.name}" for alias in node.names))
