"""One hour of the environment with `movement`, against bare libsumo and sumo-rl: python -m benchmarks.environment

All three are given the greens that `greedy` chose. Each time is the least of several, with loading the map. CPU time
includes that of the simulator's own process.
"""

import contextlib
import importlib
import os
import tempfile
import time
import xml.etree.ElementTree as ET
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from benchmarks.maps import on_map, sumocfg
from tlcrl.composition import compose
from tlcrl.runs.assembly import baseline_controller, make_environment
from tlcrl.traffic.host import import_libsumo
from tlcrl.traffic.tools import SUMO_HOME

_SEED = 101
_COLLISIONS = ("--collision.check-junctions", "--collision.action", "warn")
_REPEATS = 7
Episode = Callable[[], object]


def record(name: str) -> tuple[list[np.ndarray], dict[float, list[tuple[str, str]]]]:
    """The greens that were requested at each step, and by time the states that were shown as a result."""
    settings, requests = compose("agent=greedy", *on_map(name)), []
    with contextlib.closing(make_environment(settings)) as env, tempfile.TemporaryDirectory() as output:
        controller = baseline_controller(settings.agent, env, np.random.default_rng(0))
        step = env.reset(_SEED, output=Path(output))
        while not step.last:
            requests.append(controller.act(step))
            step = env.step(requests[-1])
        env.finish()
        rows = [row.attrib for row in ET.parse(f"{output}/signals-{_SEED}.xml").iterfind("tlsState")]
    changes: dict[float, list[tuple[str, str]]] = defaultdict(list)
    shown: dict[str, str] = {}
    for row in rows:
        due = changes[float(row["time"])]
        if shown.get(row["id"]) != row["state"]:
            due.append((row["id"], row["state"]))
        shown[row["id"]] = row["state"]
    return requests, changes


def ours(env: Any, requests: list[np.ndarray]) -> None:
    env.reset(_SEED)
    for greens in requests:
        env.step(greens)
    env.finish()


def bare(name: str, changes: dict[float, list[tuple[str, str]]]) -> None:
    """It reads nothing and writes no output."""
    sumo = import_libsumo()
    quiet = ("--no-step-log", "--no-warnings")
    sumo.start(["sumo", "-c", str(sumocfg(name)), f"--seed={_SEED}", "--time-to-teleport=-1", *_COLLISIONS, *quiet])
    for states in changes.values():
        for signal, state in states:
            sumo.trafficlight.setRedYellowGreenState(signal, state)
        sumo.simulationStep()
    sumo.close()


def sumo_rl(name: str, ids: list[str], requests: list[np.ndarray], begin: float) -> Episode:
    """On libsumo, which is not its default, and without its optional statistics."""
    from sumo_rl import SumoEnvironment

    env = SumoEnvironment(
        str(sumocfg(name).with_suffix(".net.xml")),
        str(sumocfg(name).with_suffix(".rou.xml")),
        begin_time=int(begin),
        num_seconds=3600,
        yellow_time=3,
        min_green=7,
        sumo_seed=_SEED,
        add_system_info=False,
        add_per_agent_info=False,
        sumo_warnings=False,
        additional_sumo_cmd=" ".join([*_COLLISIONS, "--no-step-log"]),
    )

    def episode() -> None:
        env.reset()
        for greens in requests:
            env.step(dict(zip(ids, greens.tolist(), strict=True)))
        env.close()

    return episode


def cpu_seconds() -> float:
    others = 0.0
    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.NoSuchProcess):
            others += sum(process.cpu_times()[:4])  # with its children that have ended
    return time.process_time() + others


def timed(episode: Episode) -> tuple[float, float]:
    """Seconds on the clock, and of CPU."""
    cpu, start = cpu_seconds(), time.perf_counter()
    episode()
    return time.perf_counter() - start, cpu_seconds() - cpu


def compare(name: str) -> None:
    requests, changes = record(name)
    env: Any = make_environment(compose("agent=movement_dqn", *on_map(name)))
    episodes: list[Episode] = [
        lambda: bare(name, changes),
        lambda: ours(env, requests),
        sumo_rl(name, [signal.id for signal in env.roads.signals], requests, min(changes)),
    ]
    least = np.min([[timed(episode) for episode in episodes] for _ in range(_REPEATS)], axis=0)
    env.close()
    for kind, (floor, own, peer) in zip(("clock", "CPU"), least.T, strict=True):
        print(
            f"{name}, {kind}: bare libsumo {floor:.3f} s, ours {own:.3f} s ({own / floor - 1:+.0%}), "
            f"sumo-rl {peer:.3f} s ({peer / floor - 1:+.0%})",
            flush=True,
        )


if __name__ == "__main__":
    os.environ |= {"SUMO_HOME": str(SUMO_HOME), "LIBSUMO_AS_TRACI": "quiet"}  # before anything imports traci
    importlib.import_module("traci")  # and before libsumo, or it finds that half imported
    for name in ("cologne1", "cologne8"):
        compare(name)
