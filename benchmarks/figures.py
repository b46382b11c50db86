"""Times `tlcrl figures` on 1,000 made-up runs: python -m benchmarks.figures

They are five scenarios of 20 settings and 10 seeds, each with 200 training episodes and 41 evaluations.
"""

import hashlib
import itertools
import json
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.commands import tlcrl
from tlcrl.store.folder import RunFolder
from tlcrl.store.formats import FORMAT
from tlcrl.store.rows import Row

SCENARIO = {"env.name": "grid", "env.car_pr": 0.4, "env.box": 50, "reward.name": "van_der_pol", "eval.every": 5}
LEARNER = {"agent.name": "dqn", "abstraction.name": "matrix", "heads": 1, "prior": False, "agent.lr": 5e-4}
_OTHER_COLUMNS = (
    "delay_p95", "delay_max", "waiting_time", "throughput", "vehicles", "queue", "switches", "teleports", "collisions",
    "emergency_stops", "reward_switch", "reward_delay", "reward_wait", "reward_emergency",
)  # fmt: skip


def write_run(root: Path, settings: Mapping[str, Any], seed: int, rows: Sequence[Row], /, **record: Any) -> RunFolder:
    """A finished run's folder, as far as analysis reads it. `record` replaces entries of run.json."""
    source = record.get("source")
    origin = source and (source["group"], source["final"] or source["step"])
    group = hashlib.sha256(json.dumps([settings, origin], sort_keys=True).encode()).hexdigest()[:16]
    folder = RunFolder(root / f"{group}-seed{seed}")
    folder.path.mkdir(parents=True)
    usual = {"format": FORMAT, "id": folder.path.name, "group": group, "name": folder.path.name, "seed": seed}
    usual |= {"scenario": settings["env.name"], "settings": settings, "source": None, "held_out_demand": True}
    usual |= {"code": {"tlcrl/runs/loop.py": "0"}, "accepted_changes": [], "studies": []}
    usual |= {"learns": "heads" in settings, "deterministic": False}
    folder.record_file.write_text(json.dumps(usual | record))
    folder.metrics_file.write_text("".join(json.dumps(row) + "\n" for row in rows))
    last = {key: rows[-1][key] for key in ("episode", "env_step")}
    folder.status_file.write_text(json.dumps({"state": "done", "episodes": last["episode"], "steps": None} | last))
    return folder


def learning_rows(
    rng: np.random.Generator, episodes: int, pace: float, start: float = 9000, end: float = 800
) -> list[Row]:
    """Noisy episodes whose cost falls from `start` to `end`, by a factor e every `pace` episodes."""
    rows, env_step = [], 0
    for episode in range(episodes + 1):
        for kind in ["train"] * (episode > 0) + ["eval"] * (episode % 5 == 0 or episode == episodes):
            cost = (end + (start - end) * np.exp(-episode / pace)) * rng.lognormal(0, 0.15)
            length = int(250 + cost / 20)
            env_step += length * (kind == "train")
            row = {"kind": kind, "episode": episode, "env_step": env_step, "updates": env_step // 4}
            row |= {"return": -cost, "length": length, "traffic_seeds": [100 + episode], "delay": cost / 40}
            rows.append(row | dict(zip(_OTHER_COLUMNS, rng.random(len(_OTHER_COLUMNS)), strict=True)))
    return rows


def main() -> None:
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as scratch:
        grid = itertools.product(range(5), (1, 2, 4, 10, 20), (False, True), (1e-4, 5e-4), range(10))
        for scenario, heads, prior, lr, seed in grid:
            settings = (
                SCENARIO | LEARNER | {"env.name": f"map{scenario}", "heads": heads, "prior": prior, "agent.lr": lr}
            )
            write_run(Path(scratch), settings, seed, learning_rows(rng, 200, pace=10 + heads))
        first = tlcrl("figures", f"out={scratch}")
        figures = len(list(Path(scratch, "figures").glob("*.png")))
        write_run(Path(scratch), settings, 10, learning_rows(rng, 200, pace=10 + heads))
        again = tlcrl("figures", f"out={scratch}")
    print(f"1,000 runs, {figures} figures: {first.seconds:.1f} s; again after one more run: {again.seconds:.1f} s")


if __name__ == "__main__":
    main()
