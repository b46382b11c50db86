"""The import rules of docs/architecture.md, on every import statement, also those inside functions."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "tlcrl"
SUMO = ("libsumo", "traci", "sumolib", "sumo")
HYDRA = ("hydra", "omegaconf")
ABOVE = ("tlcrl.runs", "tlcrl.launch", "tlcrl.analysis", "tlcrl.tracking", "tlcrl.composition", "wandb", *HYDRA)
FORBIDDEN = {
    "traffic": ("torch", "tlcrl.learning", "tlcrl.baselines", *ABOVE),
    "agents": (*SUMO, *ABOVE),
    "runs": (*HYDRA, "submitit", "tlcrl.launch", "tlcrl.analysis"),
    "analysis": ("torch", *SUMO, "tlcrl.traffic", "tlcrl.learning", "tlcrl.baselines"),
}


def modules_of(part):
    root = PACKAGE.parent if part == "analysis" else PACKAGE
    files = sorted((root / part).rglob("*.py"))
    assert files
    return {".".join(("tlcrl", *file.relative_to(root).with_suffix("").parts)): file for file in files}


def imports_in(file):
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{file}: a relative import would escape this check"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def within(name, packages):
    return any(f"{name}.".startswith(f"{package}.") for package in packages)


@pytest.mark.parametrize("part", FORBIDDEN)
def test_no_module_imports_what_its_part_may_not(part):
    found = [(module, name) for module, file in modules_of(part).items() for name in imports_in(file)]
    assert [(module, name) for module, name in found if within(name, FORBIDDEN[part])] == []


@pytest.mark.parametrize(("part", "heavy"), [("traffic", ["torch"]), ("agents", SUMO), ("analysis", ["torch", *SUMO])])
def test_nor_is_it_imported_by_way_of_another_part(part, heavy):
    names = [name.removesuffix(".__init__") for name in modules_of(part)]
    script = f"import sys, {', '.join(names)}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert [name for name in loaded if within(name, heavy)] == []
