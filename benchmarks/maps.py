"""RESCO's five maps and the protocol under which controllers are compared on them."""

import os
from pathlib import Path

from tlcrl.errors import UserError

MAPS = ("cologne1", "cologne8", "ingolstadt1", "ingolstadt7", "ingolstadt21")
PROTOCOL = ("env=sumo", "env.yellow=3", "env.min_green=7", "env.all_red=0", "eval.every=0")


def sumocfg(name: str, stem: str | None = None) -> Path:
    path = Path(os.environ.get("TLCRL_SCENARIOS", "maps")) / name / f"{stem or name}.sumocfg"
    if not path.exists():
        raise UserError(f"{path} is missing. Run `tlcrl scenario download=resco into=maps`, or set TLCRL_SCENARIOS.")
    return path.resolve()


def on_map(name: str) -> tuple[str, ...]:
    return (*PROTOCOL, f"env.sumocfg={sumocfg(name)}")
