"""Random search for the baselines' defaults: python -m benchmarks.tune_baselines [AGENT ...]

One setting has to serve all maps, so the score is the geometric mean of the delays. No test seed is used.
"""

import contextlib
import sys
from collections.abc import Sequence
from statistics import geometric_mean

import numpy as np

from benchmarks.maps import MAPS, on_map
from tlcrl.composition import compose
from tlcrl.runs.assembly import baseline_controller, make_environment
from tlcrl.runs.loop import play_through

CANDIDATES, FINALISTS = 24, 3
_GREEDY: dict[str, Sequence[object]] = {
    "distance": [30, 50, 80, 120, 200],
    "permissive": [0.3, 0.5, 0.7, 0.9],
    "patience": [0, 0.5, 1, 2],
    "hysteresis": [0, 1, 2, 4],
}
SPACES: dict[str, dict[str, Sequence[object]]] = {
    "actuated": {
        "max_green": [20, 30, 40, 60],
        "max_gap": [1.5, 2, 2.5, 3, 4],
        "detector_gap": [0.5, 1, 2, 3],
        "all_greens": [False, True],
    },
    "webster": {
        "saturation_flow": [700, 900, 1200, 1600],
        "memory": [150, 300, 900],
        "max_cycle": [45, 60, 90, 120],
        "all_greens": [False, True],
    },
    "sotl": {
        "distance": [30, 50, 80, 120],
        "threshold": [10, 30, 60, 120, 240],
        "platoon": [0, 2, 5, 100],
        "platoon_distance": [15, 25, 40],
    },
    "greedy": _GREEDY,
    "max_pressure": _GREEDY | {"downstream": [0.25, 0.5, 1]},
}


def delay(agent: str, keys: Sequence[str], name: str, seed: int) -> float:
    settings = compose(f"agent={agent}", *on_map(name), *keys)
    with contextlib.closing(make_environment(settings)) as env:
        return play_through(env, baseline_controller(settings.agent, env, np.random.default_rng(0)), seed)["delay"]


def score(agent: str, keys: Sequence[str], maps: Sequence[str], seed: int) -> float:
    delays = [delay(agent, keys, name, seed) for name in maps]
    print(f"{agent} {' '.join(keys)}: {geometric_mean(delays):.1f} s {np.round(delays, 1)}", flush=True)
    return geometric_mean(delays)


def tune(agent: str) -> Sequence[str]:
    """Half of the candidates are drawn freely, and half differ from the best so far in two keys."""
    rng, space = np.random.default_rng(0), SPACES[agent]
    scores: dict[tuple[str, ...], float] = {}
    while len(scores) < CANDIDATES:
        keys = [f"agent.{key}={values[int(rng.integers(len(values)))]}" for key, values in space.items()]
        if len(scores) >= CANDIDATES // 2:
            changed = rng.choice(len(keys), 2, replace=False)
            keys = [keys[i] if i in changed else key for i, key in enumerate(min(scores, key=scores.__getitem__))]
        if tuple(keys) not in scores:
            scores[tuple(keys)] = score(agent, keys, MAPS[:-1], seed=101)  # the largest map judges the finalists
    finalists = sorted(scores, key=scores.__getitem__)[:FINALISTS]
    return min(finalists, key=lambda keys: score(agent, keys, MAPS, seed=103))


if __name__ == "__main__":
    for name in sys.argv[1:] or SPACES:
        print("best:", name, *tune(name), flush=True)
