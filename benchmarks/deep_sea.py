"""Which agents solve deep sea by bsuite's rule: python -m benchmarks.deep_sea [SIZE ...]"""

import sys
from collections.abc import Iterator

from tlcrl.composition import compose
from tlcrl.puzzles import episode_limit, solved_at
from tlcrl.runs.assembly import make_agent, make_environment
from tlcrl.runs.loop import Loop
from tlcrl.store.rows import Row

AGENTS = ("agent=bdqn heads=20 prior=true", "agent=dqn")


def training(size: int, *overrides: str) -> Iterator[Row]:
    """Rows as they come, so that training ends as soon as the rule is met."""
    settings = compose(
        "env=deep_sea", f"env.size={size}", f"episodes={episode_limit(size)}", "eval.every=0", *overrides
    )
    env = make_environment(settings)
    return filter(None, Loop(env, make_agent(settings, env), settings.options).rows())


if __name__ == "__main__":
    for agent in AGENTS:
        for size in map(int, sys.argv[1:] or (10, 14, 20)):
            episodes = [solved_at(training(size, *agent.split(), f"seed={seed}"), size) for seed in range(5)]
            print(f"{agent}, N = {size}: solved in episodes {episodes}", flush=True)
