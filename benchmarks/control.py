"""Delay, locks and collisions on real maps and held-out towns: python -m benchmarks.control [--maps ...] [--agents ...]

Each episode is a row of a table, and what is there already is not played again. Learners train through the command
line. SUMO's own output for the test seeds stays in the folder of the runs, for an independent count.
"""

import argparse
import itertools
from pathlib import Path

import pandas as pd

from benchmarks.commands import tlcrl
from benchmarks.maps import MAPS, on_map, sumocfg
from tlcrl.runs.evaluation import play
from tlcrl.runs.trial import Trial
from tlcrl.store.folder import find_runs

RULES = ("plan", "actuated", "webster", "sotl", "greedy", "max_pressure", "pretrained")
LEARNERS = {"movement_dqn": ("agent=movement_dqn",), "fine_tuned": ("agent=movement_dqn", "source=pretrained")}
_TEST_SEEDS = (2, 3, 4)
_KEYS = ["map", "scale", "agent", "training_seed"]
_MEASURES = ("delay", "delay_max", "collisions", "locks")


def keys_of(name: str) -> tuple[str, ...]:
    """RESCO's maps follow its protocol, and the others tlcrl's defaults."""
    if name in MAPS:
        return on_map(name)
    return ("env=towns",) if name == "towns" else (f"env.sumocfg={sumocfg(name, 'run')}",)


def trained(folder: Path, name: str, agent: str, seed: int) -> tuple[Path, float]:
    """The run, and the CPU seconds of its whole command."""
    if not (timed := folder / "cpu-seconds").exists():
        keys = (*LEARNERS[agent], *keys_of(name), f"seed={seed}", "wandb.mode=disabled", f"out={folder}")
        timed.write_text(f"{tlcrl('train', *keys, 'restart=true').cpu_seconds:.0f}")
    (run,) = find_runs(folder)
    return run.path, float(timed.read_text())


def measure(table: Path, out: Path, cell: tuple[str, float, str, int], episodes: int) -> None:
    name, scale, agent, training_seed = cell
    rows = pd.read_csv(table) if table.exists() else pd.DataFrame(columns=[*_KEYS, "seed"])
    played = set(rows.seed[(rows[_KEYS] == list(cell)).all(axis=1)])
    if not (seeds := [seed for seed in range(2, 2 + episodes) if seed not in played]):
        return
    folder, cpu_seconds = out / name / agent / str(training_seed), None
    if agent in LEARNERS:
        run, cpu_seconds = trained(folder, name, agent, training_seed)
        trial = Trial((f"env.scale={scale}",), run)
    else:
        trial = Trial((f"agent={agent}", *keys_of(name), f"env.scale={scale}"))
    for seed in seeds:
        measures = play(trial, [seed], folder / "sumo" if seed in _TEST_SEEDS and scale == 1 else None).episodes[seed]
        row = dict(zip(_KEYS, cell, strict=True)) | {"cpu_seconds": cpu_seconds, "seed": seed}
        row |= {key: round(measures[key], 2) for key in _MEASURES}
        pd.DataFrame([row]).to_csv(table, mode="a", header=not table.exists(), index=False)


def summary(rows: pd.DataFrame) -> pd.DataFrame:
    cells = ["map", "scale", "agent"]
    every, tests = rows.groupby(cells), rows[rows.seed.isin(_TEST_SEEDS)].groupby(cells)
    return pd.DataFrame(
        {
            "test delay": tests.delay.mean(),
            "worst test": tests.delay.max(),
            "worst vehicle": tests.delay_max.max(),
            "collisions": tests.collisions.mean(),
            "episodes": every.size(),
            "locked": every.locks.agg(lambda locks: (locks > 0).sum()),
            "mean": every.delay.mean(),
            "median": every.delay.median(),
            "worst": every.delay.max(),
            "CPU seconds": every.cpu_seconds.mean(),
        }
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--maps", nargs="*", choices=[*MAPS, "acosta", "towns"], default=MAPS)
    parser.add_argument("--agents", nargs="*", choices=[*RULES, *LEARNERS], default=[*RULES, *LEARNERS])
    parser.add_argument("--seeds", nargs="*", type=int, default=[0], help="of training")
    parser.add_argument("--episodes", type=int, default=len(_TEST_SEEDS), help="on SUMO seeds from 2 upwards")
    parser.add_argument("--scale", type=float, default=1.0, help="of the demand in testing")
    parser.add_argument("--out", type=Path, default=Path("runs/control"))
    parser.add_argument("--table", type=Path, default=Path("runs/control.csv"))
    asked = parser.parse_args()
    asked.table.parent.mkdir(parents=True, exist_ok=True)
    for name, agent in itertools.product(asked.maps, asked.agents):
        for seed in asked.seeds if agent in LEARNERS else [0]:
            measure(asked.table, asked.out, (name, asked.scale, agent, seed), asked.episodes)
    print(summary(pd.read_csv(asked.table)).round(1).to_string())


if __name__ == "__main__":
    main()
