"""The episode loop. It can stop after any step, and go on from there in another process.

With several workers it takes their steps strictly in turn, so the run does not depend on which simulator is quicker.
While it learns from one worker's step, the others simulate.
"""

import logging
from collections import deque
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass, field
from functools import partial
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
    env: Environment, controller: Controller, seed: int, output: Path | None = None, worker: int = 0
) -> Generator[None, None, dict[str, float]]:
    """One evaluation episode. Yields during each step, and returns the episode's measures."""
    step = env.reset(seed, evaluation=True, output=output)
    seed_libraries(np.random.default_rng(seed))
    while not step.last:
        step.worker = worker
        collect = _send(env, controller.act(step))
        yield
        step = collect()
    return env.finish()


def _send(env: Any, requests: np.ndarray) -> Callable[[], Step]:
    """Begins a step, in the background if the environment can. The result waits for it."""
    if not hasattr(env, "send"):
        return partial(env.step, requests)
    env.send(requests)
    return env.receive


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

    number: int  # in the order in which episodes begin; it picks the traffic
    seed: int
    rng: np.random.Generator
    act: Act
    stacks: FrameStacks
    step: Step  # the latest
    requests: list[list[int]] = field(default_factory=list)  # the last may still be with the simulator
    collect: Callable[[], Step] | None = None  # if so, this waits for its step
    earned: float = 0.0  # shows whether SUMO retraces the episode faithfully

    def send(self, env: Environment, requests: np.ndarray) -> None:
        self.requests.append(requests.tolist())
        self.collect = _send(env, requests)

    def receive(self) -> None:
        assert self.collect, "no step was asked for"
        step, self.collect = self.collect(), None
        step.worker = self.step.worker
        self.step = self.stacks.fill(step)
        self.earned += sum(step.reward.tolist())

    def state(self) -> tuple[Any, ...]:
        return self.number, self.requests, bool(self.collect), self.earned, self.rng.bit_generator.state


class Loop:
    """`rows` yields a metrics row or None. At each yield, `state` holds all that is needed to go on."""

    def __init__(self, env: Any, agent: Trainee, options: Options) -> None:
        self._agent, self._options = agent, options
        # An evaluation comes while other workers are in mid-episode, so it needs environments of its own.
        self._envs, self._evaluators = (
            [env] if options.workers == 1 else [env.twin() for _ in range(options.workers)] for _ in range(2)
        )
        self.episode = 0  # finished ones
        self.env_step = 0
        self._evaluated_at = -1
        self._under_way: list[_Episode | None] = [None] * options.workers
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
        is_in_mid_episode = self._under_way[(self.env_step - 1) % len(self._envs)]
        if self._options.eval.every and (self._evaluated_at < self.episode or is_in_mid_episode):
            yield (yield from self._evaluate(2 * self.episode + 1))

    def state(self) -> dict[str, Any]:
        return {
            "progress": (self.episode, self.env_step, self._evaluated_at),
            "under_way": [episode and episode.state() for episode in self._under_way],
            "libraries": pack(self._set_aside or library_streams()),
            "agent": self._agent.state(),
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.episode, self.env_step, self._evaluated_at = state["progress"]
        self._under_way = [past and self._retrace(worker, *past) for worker, past in enumerate(state["under_way"])]
        self._agent.restore(state["agent"])  # which undoes whatever the retracing did to the agent
        restore_library_streams(unpack(state["libraries"]))

    def _begin(self, worker: int, number: int) -> _Episode:
        env, options = self._envs[worker], self._options
        seed = episode_seed(options.traffic_seed, number, evaluation=False)
        first, stacks, rng = env.reset(seed), FrameStacks(env.views), stream(options.seed, "acting", number + 1)
        first.worker = worker
        return _Episode(number, seed, rng, self._agent.explore(env, rng), stacks, stacks.fill(first))

    def _train(self) -> Iterator[Row | None]:
        """Until some worker's episode ends."""
        workers = len(self._envs)
        acts_ahead = workers > 1 and getattr(self._agent.learner, "acts_ahead", False)
        while True:
            worker = self.env_step % workers
            episode = self._set_going(worker)
            for other in range(worker + 1, worker + workers):
                self._set_going(other % workers)
            before = episode.step
            episode.receive()
            if acts_ahead and not episode.step.last:  # this worker then simulates during the update too
                self._set_going(worker)
            self._agent.learn(before, episode.step)
            self.env_step += 1
            if episode.step.last:
                break
            yield None
            if self._is_spent():
                return
        measures = self._envs[worker].finish() | self._agent.report()
        self.episode += 1
        self._under_way[worker] = None
        yield self._row("train", measures, [episode.seed])

    def _set_going(self, worker: int) -> _Episode:
        """Gives the worker an episode and a step to simulate, unless it has them."""
        if (episode := self._under_way[worker]) is None:
            begun = self.episode + sum(other is not None for other in self._under_way)
            episode = self._under_way[worker] = self._begin(worker, begun)
        if episode.collect is None:
            step = episode.step
            requests = np.asarray(episode.act(step))
            if requests.shape != step.executed.shape or requests.dtype.kind not in "iu":
                raise UserError(
                    f"agent: asked for {requests!r:.200}, not a whole number for each of {len(step.legal)} signals"
                )
            episode.send(self._envs[worker], requests)
        return episode

    def _retrace(
        self, worker: int, number: int, past: list[list[int]], is_simulating: bool, earned: float, chance: Any
    ) -> _Episode:
        """Plays an interrupted episode again. The agent acts along, which brings back what it remembers of it."""
        episode = self._begin(worker, number)
        for count, requests in enumerate(past, 1):
            episode.act(episode.step)
            episode.send(self._envs[worker], np.array(requests))
            if count < len(past) or not is_simulating:
                episode.receive()
            if episode.step.last:
                break
        if episode.earned != earned or episode.step.last:
            # To go on would log an episode whose actions were chosen for other traffic.
            _log.warning("Episode %d went differently on resuming, so it starts over. Learning is kept.", number + 1)
            return self._begin(worker, number)
        episode.rng.bit_generator.state = chance or episode.rng.bit_generator.state
        return episode

    def _evaluate(self, occasion: int) -> Generator[None, None, Row]:
        options, count = self._options, self._options.eval.episodes
        seeds = [
            episode_seed(options.traffic_seed, occasion * count + index, evaluation=True) for index in range(count)
        ]
        episodes: dict[int, dict[str, float]] = {}
        # Training's other workers keep their numbers, under which a learner may hold memories of their episodes.
        first_worker = 0 if options.workers == 1 else options.workers

        def play_share(index: int, env: Environment) -> Iterator[None]:
            for seed in seeds[index :: options.workers]:
                player = Player(self._agent.learner, env, stream(options.seed, "evaluation", seed))
                episodes[seed] = yield from play(env, player, seed, worker=first_worker + index)

        self._set_aside = library_streams()
        turns = deque(play_share(index, env) for index, env in enumerate(self._evaluators))
        while turns:
            if next(turns[0], "done") == "done":
                turns.popleft()
            else:
                turns.rotate(-1)
                yield
        restore_library_streams(self._set_aside)
        self._set_aside = None
        return self._row("eval", mean_of([episodes[seed] for seed in seeds]), seeds)

    def _is_spent(self) -> bool:
        return budget_spent(self._options.episodes, self._options.steps, self.episode, self.env_step)

    def _row(self, kind: str, measures: dict[str, float], seeds: list[int]) -> Row:
        counters = {"episode": self.episode, "env_step": self.env_step, "updates": self._agent.updates}
        return {"kind": kind, **counters, **measures, "traffic_seeds": seeds}
