"""The leaderboard on a small machine: python -m benchmarks.leaderboard --cpu-seconds 90 --maps cologne8

Each learner trains until it has had that much CPU time, ends the episode that it is in, and is tested on SUMO seeds 2,
3 and 4. The same command carries on where it stopped. `tlcrl figures out=runs/leaderboard` then makes the table.
"""

import argparse
import itertools
from importlib import resources
from pathlib import Path

import yaml

from benchmarks.maps import on_map
from tlcrl.composition import compose
from tlcrl.machine import cpu_seconds
from tlcrl.runs import evaluation, job
from tlcrl.runs.identity import folder_of, identify
from tlcrl.store.folder import RunFolder

_STUDY = yaml.safe_load(resources.files("tlcrl.conf").joinpath("experiment/leaderboard.yaml").read_text())
AGENTS = [agent for grid in _STUDY["hydra"]["sweeper"]["grids"].values() for agent in grid["agent"].split(",")]


def train(overrides: list[str], budget: float) -> RunFolder:
    settings, episodes = compose(*overrides), 0
    folder = folder_of(settings, identify(settings))
    status = folder.status() if folder.has_trained() else {}
    left = budget - status.get("cpu_seconds", 0)
    if status.get("state") == "done" and (left <= 0 or not settings.learns):
        return folder
    if settings.learns:
        end = cpu_seconds() + left
        if job.run(settings, lambda: cpu_seconds() >= end) != "stopped":
            return folder
        status = folder.status()
        episodes = status["episode"] + (status.get("last_train", {}).get("env_step") != status["env_step"])
    job.run(compose(*overrides, f"episodes={episodes}"))
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cpu-seconds", type=float, required=True)
    parser.add_argument("--maps", nargs="+", required=True, help="names of folders in maps/ or $TLCRL_SCENARIOS")
    parser.add_argument("--agents", nargs="+", default=AGENTS)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--test-seeds", nargs="*", type=int, default=[2, 3, 4])
    parser.add_argument("--out", type=Path, default=Path("runs/leaderboard"))
    asked = parser.parse_args()
    # Compiling would take a good part of a short budget.
    shared = ["study=leaderboard", "compile_after=null", "wandb.mode=disabled", f"out={asked.out}"]
    for name, agent, seed in itertools.product(asked.maps, asked.agents, asked.seeds):
        folder = train([f"agent={agent}", f"seed={seed}", *on_map(name), *shared], asked.cpu_seconds)
        status = folder.status()
        if asked.test_seeds and not any(test["env_step"] == status["env_step"] for test in folder.tests()):
            evaluation.evaluate(folder.path, asked.test_seeds)
        print(
            f"{folder.path.name}: {status['episode']} episodes in {status['cpu_seconds']:.0f} CPU seconds", flush=True
        )


if __name__ == "__main__":
    main()
