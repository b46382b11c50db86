"""Delay and CPU time on RESCO's maps: python -m benchmarks.control [--maps ...] [--agents ...] [--seeds ...]

Everything goes through the command line into runs/control, and what is already there is not done again. SUMO's own
output stays beside each run, for an independent count. Training seed 0 is the one that is timed, and that plays the
other maps.
"""

import argparse
import itertools
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

import pandas as pd

from benchmarks.commands import tlcrl
from benchmarks.maps import MAPS, on_map, sumocfg
from tlcrl.store.folder import RunFolder, find_runs
from tlcrl.store.rows import Row

LEARNERS = {
    "movement_dqn": ("agent=movement_dqn",),
    "short": ("agent=movement_dqn", "steps=7200", "agent.lr_steps=7200"),
}
BASELINES = {
    name: (f"agent={name}", "episodes=0") for name in ("plan", "actuated", "webster", "sotl", "greedy", "max_pressure")
}
AGENTS = LEARNERS | BASELINES


def tests_of(run: RunFolder) -> dict[str, Row]:
    return {row["scenario"]: row for row in run.tests()}


def measure(out: Path, name: str, agent: str, seed: int) -> None:
    folder = out / name / agent / str(seed)
    is_new = not find_runs(folder)
    cost = tlcrl("train", *AGENTS[agent], *on_map(name), f"seed={seed}", "wandb.mode=disabled", f"out={folder}")
    if is_new:
        (folder / "cpu-seconds").write_text(f"{cost.cpu_seconds:.1f}")
    (run,) = find_runs(folder)
    if name not in tests_of(run):
        tlcrl("evaluate", f"run={run.path}", f"sumo_output={folder / 'sumo'}")


def play_elsewhere(out: Path, name: str) -> None:
    for run in find_runs(out / name / "movement_dqn" / "0"):
        for other in sorted(set(MAPS) - tests_of(run).keys()):
            tlcrl("evaluate", f"run={run.path}", f"env.sumocfg={sumocfg(other)}")


def summarise(folders: Sequence[Path], name: str) -> dict[str, float]:
    episodes = [episode for path in folders for run in find_runs(path) for episode in tests_of(run)[name]["episodes"]]
    delay, timed = fmean(episode["delay"] for episode in episodes), folders[0] / "cpu-seconds"
    return {
        "episodes": len(episodes),
        "delay": delay,
        "worst episode / mean": max(episode["delay"] for episode in episodes) / delay,
        "worst vehicle": max(episode["delay_max"] for episode in episodes),
        "collisions an hour": fmean(episode["collisions"] for episode in episodes),
        "CPU seconds": float(timed.read_text()) if timed.exists() else float("nan"),
    }


def report(out: Path) -> None:
    results = {}
    for name, agent in itertools.product(MAPS, AGENTS):
        if folders := sorted(tests.parents[1] for tests in (out / name / agent).glob("*/*/tests.jsonl")):
            results[name, agent] = summarise(folders, name)
    print(pd.DataFrame(results).T.round(2).to_string())
    elsewhere = {
        name: {other: row["delay"] for other, row in tests_of(run).items()}
        for name in MAPS
        for run in find_runs(out / name / "movement_dqn" / "0")
    }
    print("\nDelay of each row's policy on each column's map")
    print(pd.DataFrame(elsewhere).T.reindex(columns=MAPS).round(1).to_string())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--maps", nargs="*", choices=MAPS, default=MAPS)
    parser.add_argument("--agents", nargs="*", choices=[*AGENTS, "elsewhere"], default=[*AGENTS, "elsewhere"])
    parser.add_argument("--seeds", nargs="*", type=int, default=[0, 1, 2])
    parser.add_argument("--out", type=Path, default=Path("runs/control"))
    asked = parser.parse_args()
    for name, agent in itertools.product(asked.maps, asked.agents):
        if agent == "elsewhere":
            play_elsewhere(asked.out, name)
        else:
            for seed in asked.seeds if agent in LEARNERS else [0]:
                measure(asked.out, name, agent, seed)
    report(asked.out)


if __name__ == "__main__":
    main()
