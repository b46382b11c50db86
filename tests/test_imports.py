"""What import-linter, which `make lint` runs, cannot see: the modules that are really loaded, by any route."""

import pkgutil
import subprocess
import sys

import pytest

SUMO = ("libsumo", "traci", "sumolib")
KEPT_OUT = {
    "tlcrl.traffic": ("torch", "hydra"),
    "tlcrl.agents": (*SUMO, "hydra"),
    "tlcrl.analysis": ("torch", *SUMO, "wandb"),
    "tlcrl.store": ("torch", *SUMO, "hydra", "wandb"),
    "tlcrl.commands.status": ("torch", "numpy", "hydra"),
    "tlcrl.commands.train": ("torch", "numpy", "pydantic"),
}


@pytest.mark.parametrize("part", KEPT_OUT)
def test_a_part_loads_nothing_heavy_that_it_has_no_use_for(part):
    places = getattr(pkgutil.resolve_name(part), "__path__", [])
    names = [part, *(module.name for module in pkgutil.walk_packages(places, f"{part}."))]
    script = f"import sys, {', '.join(names)}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert part in loaded
    assert set(loaded).intersection(KEPT_OUT[part]) == set()
