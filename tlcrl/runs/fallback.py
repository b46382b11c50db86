"""Whether training has improved on the source that it began with."""

from collections.abc import Generator

from tlcrl.config.settings import Options
from tlcrl.interface import Agent, Environment
from tlcrl.runs.loop import mean_of, play
from tlcrl.runs.seeds import episode_seed, stream
from tlcrl.runs.trainee import Player

_FIRST_TRIAL = 2**28  # far from the traffic of the periodic evaluations, which should stay an independent measure


def has_improved(
    env: Environment, untrained: Agent, trained: Agent, episodes: int, options: Options
) -> Generator[None, None, bool]:
    """Both play the same traffic. Fewer locks decide, and then less delay. Yields during each step."""
    seeds = [episode_seed(options.traffic_seed, _FIRST_TRIAL + index, evaluation=True) for index in range(episodes)]
    costs = []
    for agent in (untrained, trained):
        played = []
        for seed in seeds:
            played.append((yield from play(env, Player(agent, env, stream(options.seed, "evaluation", seed)), seed)))
        mean = mean_of(played)
        costs.append((mean.get("locks", 0), mean.get("delay", -mean["return"])))
    return costs[1] < costs[0]
