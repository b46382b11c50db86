"""The episode loop. It can stop after any step, and go on from there in another process."""

import logging
from collections.abc import Generator, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from tlcrl.config.settings import Options
from tlcrl.errors import UserError
from tlcrl.interface import Act, Controller, Environment, FrameStacks, Step
from tlcrl.runs.packing import pack, unpack
from tlcrl.runs.seeds import episode_seed, library_streams, restore_library_streams, seed_libraries, stream
from tlcrl.runs.trainee import Player, Trainee
from tlcrl.store.progress import budget_spent
from tlcrl.store.rows import Row

_log = logging.getLogger(__name__)


def play(
    env: Environment, controller: Controller, seed: int, output: Path | None = None
) -> Generator[None, None, dict[str, float]]:
    """One evaluation episode. Yields after each step, and returns the episode's measures."""
    step = env.reset(seed, evaluation=True, output=output)
    seed_libraries(np.random.default_rng(seed))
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


@dataclass
class _Episode:
    """A training episode that is under way."""

    seed: int
    rng: np.random.Generator
    act: Act
    stacks: FrameStacks
    step: Step  # the latest
    requests: list[list[int]] = field(default_factory=list)
    earned: float = 0.0  # shows whether SUMO retraces the episode faithfully

    def advance(self, step: Step, requests: list[int]) -> None:
        self.step = self.stacks.fill(step)
        self.requests.append(requests)
        self.earned += sum(step.reward.tolist())


class Loop:
    """`rows` yields a metrics row or None. At each yield, `state` holds all that is needed to go on."""

    def __init__(self, env: Environment, agent: Trainee, options: Options) -> None:
        self._env, self._agent, self._options = env, agent, options
        self.episode = 0  # finished ones
        self.env_step = 0
        self._evaluated_at = -1
        self._under_way: _Episode | None = None
        self._set_aside: dict[str, Any] | None = None  # the libraries' streams of training, during an evaluation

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
        if self._options.eval.every and (self._evaluated_at < self.episode or self._under_way):
            yield (yield from self._evaluate(2 * self.episode + 1))

    def state(self) -> dict[str, Any]:
        episode = self._under_way
        return {
            "progress": (self.episode, self.env_step, self._evaluated_at),
            "under_way": episode and (episode.requests, episode.earned, episode.rng.bit_generator.state),
            "libraries": pack(self._set_aside or library_streams()),
            "agent": self._agent.state(),
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.episode, self.env_step, self._evaluated_at = state["progress"]
        if state["under_way"]:
            self._retrace(*state["under_way"])
        self._agent.restore(state["agent"])  # which undoes whatever the retracing did to the agent
        restore_library_streams(unpack(state["libraries"]))

    def _begin(self) -> _Episode:
        env, options = self._env, self._options
        seed = episode_seed(options.traffic_seed, self.episode, evaluation=False)
        first, stacks, rng = env.reset(seed), FrameStacks(env.views), stream(options.seed, "acting", self.episode + 1)
        return _Episode(seed, rng, self._agent.explore(env, rng), stacks, stacks.fill(first))

    def _train(self) -> Iterator[Row | None]:
        env, agent = self._env, self._agent
        episode = self._under_way = self._under_way or self._begin()
        while True:
            before = episode.step
            requests = np.asarray(episode.act(before))
            if requests.shape != before.executed.shape or requests.dtype.kind not in "iu":
                raise UserError(
                    f"agent: asked for {requests!r:.200}, not a whole number for each of {len(before.legal)} signals"
                )
            episode.advance(env.step(requests), requests.tolist())
            agent.learn(before, episode.step)
            self.env_step += 1
            if episode.step.last:
                break
            yield None
            if self._is_spent():
                return
        measures = env.finish() | agent.report()
        self.episode += 1
        self._under_way = None
        yield self._row("train", measures, [episode.seed])

    def _retrace(self, past: list[list[int]], earned: float, chance: Any) -> None:
        """Plays the interrupted episode again. The agent acts along, which brings back what it remembers of it."""
        episode = self._begin()
        for requests in past:
            episode.act(episode.step)
            episode.advance(self._env.step(np.array(requests)), requests)
            if episode.step.last:
                break
        if episode.earned != earned or episode.step.last:
            # To go on would log an episode whose actions were chosen for other traffic.
            _log.warning(
                "Episode %d went differently on resuming, so it starts over. Learning is kept.", self.episode + 1
            )
            return
        episode.rng.bit_generator.state = chance or episode.rng.bit_generator.state
        self._under_way = episode

    def _evaluate(self, occasion: int) -> Generator[None, None, Row]:
        env, options, episodes, seeds = self._env, self._options, [], []
        self._set_aside = library_streams()
        for number in range(options.eval.episodes):
            seeds.append(episode_seed(options.traffic_seed, occasion * options.eval.episodes + number, evaluation=True))
            player = Player(self._agent.learner, env, stream(options.seed, "evaluation", seeds[-1]))
            episodes.append((yield from play(env, player, seeds[-1])))
        restore_library_streams(self._set_aside)
        self._set_aside = None
        return self._row("eval", mean_of(episodes), seeds)

    def _is_spent(self) -> bool:
        return budget_spent(self._options.episodes, self._options.steps, self.episode, self.env_step)

    def _row(self, kind: str, measures: dict[str, float], seeds: list[int]) -> Row:
        counters = {"episode": self.episode, "env_step": self.env_step, "updates": self._agent.updates}
        return {"kind": kind, **counters, **measures, "traffic_seeds": seeds}
