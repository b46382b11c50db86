"""How these runs were made: `python record.py` in this folder, with commit aa51463 installed on Python 3.11.

They stand for what users have on their disks, so they are never recorded again or edited.
"""

import json
import shutil
import socket
import sys
import tempfile
from pathlib import Path

from tlcrl import settings
from tlcrl.composition import compose
from tlcrl.runs import job
from tlcrl.runs.identity import folder_of, identify
from tlcrl.runs.testing import evaluate

EVERY = ["eval.every=2", "eval.episodes=1", "wandb.mode=disabled"]
GRID = [*EVERY, "env.car_tm=30", "env.max_steps=60"]
SMALL = ["agent.learning_starts=10", "agent.target_every=25", "agent.batch_size=8"]
VECTOR = [*GRID, *SMALL, "abstraction=queue_phase", "network.hidden=[16]"]
RUNS = {
    "dqn": [*GRID, *SMALL, "env.box=36", "network.hidden=[8]"],
    "bdqn": [*VECTOR, "agent=bdqn", "heads=3", "prior=true", "policy_every=100"],
    "target": [*VECTOR, "abstraction=queue", "source={bdqn}"],
    "movement": [*EVERY, *SMALL, "agent=movement_dqn", "env=sumo", "env.sumocfg=town/town.sumocfg"],
    "baseline": [*GRID, "agent=max_pressure"],
    "tested": [*VECTOR, "seed=1", "exploration=noisy", "network.dueling=true", "agent.priority_exponent=0.6"],
    "stopped": [*VECTOR, "seed=2", "agent.n_step=2", "network.layer_norm=true", "agent.max_grad_norm=1"],
    "own_network": [*GRID, *SMALL, "abstraction=queue", "network=tanh"],
}


def train(overrides, *more, stop_after=None):
    chosen, polls = compose(*overrides, *more, config_dir="own"), iter(range(10**9))
    job.run(chosen, lambda: next(polls) == stop_after)
    return folder_of(chosen, identify(chosen))


if __name__ == "__main__":
    # Paths stay relative and the host nameless, so that the files say nothing of the machine.
    plain = settings._plain
    settings._plain = lambda value: str(value) if isinstance(value, Path) else plain(value)
    socket.gethostname = lambda: "host"
    sys.dont_write_bytecode = True

    paths, facts = {}, {}
    for kind, template in RUNS.items():
        overrides = [word.format_map(paths) for word in template]
        run = train(overrides, "episodes=3", stop_after=160 if kind == "stopped" else None)
        paths[kind] = run.path
        if kind == "tested":
            evaluate(run.path, [2, 3])
        facts[kind] = {"name": run.path.name, "overrides": overrides}
        with tempfile.TemporaryDirectory() as scratch:
            copy = shutil.copytree(run.path, Path(scratch, run.path.name))
            if kind != "stopped":
                facts[kind]["test"] = evaluate(copy, [2])["episodes"][0]
            facts[kind]["continued"] = train(overrides, "episodes=4", f"out={scratch}").rows()
    Path("facts.json").write_text(json.dumps(facts, indent=1) + "\n")
