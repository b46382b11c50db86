"""Times each way of using tlcrl on a small network and on larger ones: python -m benchmarks.width

An episode is five simulated minutes. Each figure is a whole process, so its start-up counts.
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.commands import tlcrl
from benchmarks.scaling import build
from tlcrl.store.folder import find_runs

_SECONDS = 300
_ACOSTA = Path(os.environ.get("TLCRL_SCENARIOS", "maps"), "acosta", "run.sumocfg")
_MANUAL = Path(__file__).parents[1] / "docs" / "learner.md"
_ADAPTER = """
import sys
from tlcrl.adapters import {adapter}
env = {adapter}(*sys.argv[1:], "abstraction=movement")
env.reset(seed=0)
for _ in range({steps}):
    env.step({action})
env.close()
"""
_ADAPTERS = {
    "TrafficGym": "env.action_space.sample()",
    "TrafficParallel": "{agent: env.action_space(agent).sample() for agent in env.agents}",
}
_ATTACH = f"""
import sys, libsumo
from tlcrl.composition import compose
from tlcrl.runs.policy import Policy
scenario = compose(*sys.argv[2:]).env
layout, joined = scenario.layout(), lambda files: ",".join(map(str, files))
files = ["-r", joined(scenario.routes(2, True, None)), *["-a", joined(layout.additional)] * bool(layout.additional)]
libsumo.start(["sumo", "-n", str(layout.net), *files, "--no-warnings"])
signals = Policy.load(sys.argv[1]).attach(libsumo)
for _ in range({_SECONDS}):
    libsumo.simulationStep()
    signals.step()
"""


def python(script: str, *arguments: str) -> float:
    began = time.perf_counter()
    subprocess.run([sys.executable, "-c", script, *arguments], check=True, capture_output=True)
    return time.perf_counter() - began


def manuals_learner(folder: Path) -> Path:
    for block in re.findall(r"```\w+\n(.*?)```", _MANUAL.read_text(), re.DOTALL):
        if name := re.search(r"^# (mine/\S+)$", block, re.MULTILINE):
            (folder / name[1]).parent.mkdir(parents=True, exist_ok=True)
            (folder / name[1]).write_text(block)
    return folder / "mine"


def timings(keys: tuple[str, ...], scratch: Path) -> Iterator[tuple[str, float]]:
    keys, out = (*keys, f"env.end={_SECONDS}"), f"out={scratch / 'runs'}"
    training = (*keys, "episodes=1", "eval.every=0", "wandb.mode=disabled")
    yield "scenario", tlcrl("scenario", *keys, f"picture={scratch / 'map.png'}").seconds
    yield "train dry_run=true", tlcrl("train", "agent=movement_dqn", *training, out, "dry_run=true").seconds
    yield "train movement_dqn", tlcrl("train", "agent=movement_dqn", *training, out).seconds
    run = str(find_runs(scratch / "runs")[0].path)
    yield "train ppo", tlcrl("train", "agent=ppo", *training, out).seconds
    own = ("--config-dir", str(manuals_learner(scratch)), "agent=graph")
    yield "train the manual's learner", tlcrl("train", *own, *training, out).seconds
    yield "evaluate, two seeds", tlcrl("evaluate", f"run={run}", "seeds=2,3").seconds
    yield "replay, 30 s", tlcrl("replay", f"run={run}", "seconds=30", f"to={scratch / 'film.gif'}").seconds
    for command in ("status", "figures", "cancel", "clean"):
        yield command, tlcrl(command, out).seconds
    for adapter, action in _ADAPTERS.items():
        yield adapter, python(_ADAPTER.format(adapter=adapter, action=action, steps=_SECONDS // 5), *keys)
    yield "attach", python(_ATTACH, run, *keys)


if __name__ == "__main__":
    os.environ["TLCRL_LAUNCHER"] = "local"
    table: dict[str, list[float]] = {}
    for size in ((4, 5), None, (10, 20)):
        with tempfile.TemporaryDirectory() as folder:
            network = build(Path(folder), *size) if size else (f"env.sumocfg={_ACOSTA}",)
            for name, seconds in timings(network, Path(folder)):
                table.setdefault(name, []).append(seconds)
    print(f"{'seconds':<28}{'20 signals':>12}{'acosta':>12}{'200 signals':>12}")
    for name, row in table.items():
        print(f"{name:<28}" + "".join(f"{seconds:>12.2f}" for seconds in row))
