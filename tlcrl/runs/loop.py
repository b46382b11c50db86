"""The episode loop. It can stop after any step, and go on from there in another process."""

import logging
from collections.abc import Generator, Iterator
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from tlcrl.config.settings import Options
from tlcrl.interface import Controller, Environment, Step
from tlcrl.runs.assembly import Agent
from tlcrl.runs.seeds import episode_seed, stream
from tlcrl.store.progress import budget_spent
from tlcrl.store.rows import Row

_log = logging.getLogger(__name__)


def play(
    env: Environment, controller: Controller, seed: int, output: Path | None = None
) -> Generator[None, None, dict[str, float]]:
    """One evaluation episode. Yields after each step, and returns the episode's measures."""
    step = env.reset(seed, evaluation=True, output=output)
    while not step.last:
        step = env.step(controller.act(step))
        yield
    return env.finish()


def play_through(env: Environment, controller: Controller, seed: int, output: Path | None = None) -> dict[str, float]:
    steps = play(env, controller, seed, output)
    try:
        while True:
            next(steps)
    except StopIteration as end:
        return end.value


def mean_of(episodes: list[dict[str, float]]) -> dict[str, float]:
    return {name: fmean(episode[name] for episode in episodes) for name in episodes[0]}


class Loop:
    """`rows` yields a metrics row or None. At each yield, `state` holds all that is needed to go on."""

    def __init__(self, env: Environment, agent: Agent, options: Options) -> None:
        self._env, self._agent, self._options = env, agent, options
        self.episode = 0  # finished ones
        self.env_step = 0
        self._evaluated_at = -1
        self._requests: list[list[int]] | None = None  # of the episode under way
        self._earned = 0.0  # in that episode; shows whether SUMO retraces it faithfully

    def rows(self) -> Iterator[Row | None]:
        every = self._options.eval.every
        while True:
            if every and self.episode % every == 0 and self._evaluated_at < self.episode:
                row = yield from self._evaluate(2 * self.episode)
                self._evaluated_at = self.episode
                yield row
            if self._is_spent():
                return
            yield from self._train()

    def closing_rows(self) -> Iterator[Row | None]:
        """Evaluates the final policy if the schedule has not. The state keeps no trace of it, as the run may go on."""
        if self._options.eval.every and (self._evaluated_at < self.episode or self._requests):
            yield (yield from self._evaluate(2 * self.episode + 1))

    def state(self) -> dict[str, Any]:
        progress = (self.episode, self.env_step, self._evaluated_at, self._requests, self._earned)
        return {"progress": progress, "agent": self._agent.state()}

    def restore(self, state: dict[str, Any]) -> None:
        self.episode, self.env_step, self._evaluated_at, self._requests, self._earned = state["progress"]
        self._agent.restore(state["agent"])

    def _train(self) -> Iterator[Row | None]:
        env, agent = self._env, self._agent
        seed = episode_seed(self._options.traffic_seed, self.episode, evaluation=False)
        step = None if self._requests is None else self._retrace(seed, self._requests)
        if step is None or self._requests is None:
            step, self._requests, self._earned = env.reset(seed), [], 0.0
            agent.observe(step)
        while True:
            requests = np.asarray(agent.act(step))
            step = env.step(requests)
            agent.observe(step)
            self._requests.append(requests.tolist())
            self._earned += sum(step.reward.tolist())
            self.env_step += 1
            if step.last:
                break
            yield None
            if self._is_spent():
                return
        measures = env.finish() | agent.report()
        self.episode += 1
        self._requests = None
        yield self._row("train", measures, [seed])

    def _retrace(self, seed: int, past: list[list[int]]) -> Step | None:
        """None if the traffic goes differently now. On a few networks, libsumo does not always repeat itself."""
        step, earned = self._env.reset(seed), 0.0
        self._agent.retrace(step)
        for requests in past:
            step = self._env.step(np.array(requests))
            self._agent.retrace(step)
            earned += sum(step.reward.tolist())
            if step.last:
                break
        if earned == self._earned and not step.last:
            return step
        # To go on would log an episode whose actions were chosen for other traffic.
        _log.warning("Episode %d went differently on resuming, so it starts over. Learning is kept.", self.episode + 1)
        return None

    def _evaluate(self, occasion: int) -> Generator[None, None, Row]:
        options, episodes, seeds = self._options, [], []
        for number in range(options.eval.episodes):
            seeds.append(episode_seed(options.traffic_seed, occasion * options.eval.episodes + number, evaluation=True))
            with self._agent.evaluating(stream(options.seed, "evaluation", seeds[-1])) as controller:
                episodes.append((yield from play(self._env, controller, seeds[-1])))
        return self._row("eval", mean_of(episodes), seeds)

    def _is_spent(self) -> bool:
        return budget_spent(self._options.episodes, self._options.steps, self.episode, self.env_step)

    def _row(self, kind: str, measures: dict[str, float], seeds: list[int]) -> Row:
        counters = {"episode": self.episode, "env_step": self.env_step, "updates": self._agent.updates}
        return {"kind": kind, **counters, **measures, "traffic_seeds": seeds}
