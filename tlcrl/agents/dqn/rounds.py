"""DQN that learns in rounds, as PressLight and CoLight do: play, fix targets for a sample, and fit them."""

from collections import deque
from collections.abc import Callable
from functools import cached_property
from typing import Annotated, Any, NamedTuple

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from tlcrl.agents.descent import Descent
from tlcrl.agents.dqn.learner import Dqn, DqnLearner
from tlcrl.agents.dqn.objective import TemporalDifference
from tlcrl.agents.storage import Observations, to_device
from tlcrl.config.schema import Count, Share, checked
from tlcrl.interface import Cost, Step

_CHUNK = 128  # samples that are valued at a time


class Lesson(NamedTuple):
    """Rows of the replay with their targets. The tensors broadcast against values [rows, heads, parts, actions]."""

    observation: Observations
    goal: Tensor  # for the network alone, without the frozen term
    mask: Tensor | None


class Regression(TemporalDifference):
    """The mean loss over all actions. Those that were not taken are held at the values that they had."""

    def forward(self, lesson: Any) -> tuple[Tensor, ...]:
        losses = self.loss(self.network.in_training(lesson.observation) - lesson.goal)
        return (losses.mean() if lesson.mask is None else (losses * lesson.mask).mean(),)

    def goal(self, batch: Any) -> Tensor:
        """The present values, with that of the action taken replaced by its target."""
        _, values, error, _ = super().forward(batch)
        goal = values.scatter_add(3, batch.action.expand_as(error), -error)
        return goal if batch.frozen is None else goal - batch.frozen


class RoundsLearner(DqnLearner):
    _settings: DqnInRounds
    acts_ahead = False  # a round changes too much for that

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._episodes = 0
        self._earlier: deque[dict[str, Tensor]] = deque(maxlen=self._settings.target_every)  # before each last round
        self._outcome: dict[str, float] = {}
        self._objective = Regression(self._network, self._loss)

    @cached_property
    def descent(self) -> Descent:
        return self._new_descent(self._objective)

    def _train(self, latest: Step) -> None:
        self._episodes += latest.last
        settings = self._settings
        is_due = latest.last and not self._episodes % settings.train_every and self.steps >= settings.learning_starts
        if is_due and self.replay.sampler.count:
            self._round()

    def report(self) -> dict[str, float]:
        outcome, self._outcome = self._outcome, {}
        return super().report() | outcome

    def cost(self) -> Cost:
        """As if each fit took all its epochs, after an hour of 360 decisions."""
        settings, online = self._settings, super().cost()
        updates = settings.epochs * settings.sample_size * (1 - settings.held_out) / settings.batch_size
        return Cost(online.state_bytes, online.update_flops, updates / (360 * settings.train_every))

    def state(self) -> dict[str, Any]:
        return super().state() | {"rounds": (self._episodes, list(self._earlier))}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self._episodes, earlier = state["rounds"]
        self._earlier = deque(earlier, self._earlier.maxlen)

    def _round(self) -> None:
        settings, rng, replay = self._settings, self._streams["sampling"], self.replay
        self._earlier.append({name: weight.clone() for name, weight in self._network.state_dict().items()})
        self.targets.load(self._earlier[0])
        drawn = rng.permutation(replay.sampler.members)[: settings.sample_size]
        slots = replay.whole_groups(drawn).reshape(len(drawn), -1)
        self._network.calm()
        with torch.no_grad():
            chunks = [self._objective.goal(self._batch(chunk.ravel(), None)) for chunk in _chunks(slots)]
        goals = torch.cat(chunks).unflatten(0, slots.shape)

        def lesson(samples: np.ndarray) -> Lesson:
            rows = slots[samples].ravel()
            goal = goals[to_device(samples, self._device)].flatten(0, 1)
            mask = replay.mask.read(rows) if self._heads > 1 else None
            return Lesson(self._network.ready(replay.observations(rows)), goal, mask)

        held_out, fitted = np.split(np.arange(len(drawn)), [int(len(drawn) * settings.held_out)])
        self._outcome = self._fit(lesson, fitted, held_out if len(held_out) else fitted) | {
            "q_mean": goals.mean().item()
        }

    def _fit(
        self, lesson: Callable[[np.ndarray], Lesson], fitted: np.ndarray, held_out: np.ndarray
    ) -> dict[str, float]:
        settings, rng, lr = self._settings, self._streams["sampling"], self._settings.learning_rate(self.steps)
        checks, batches = list(map(lesson, _chunks(held_out))), -(-len(fitted) // settings.batch_size)
        losses: list[float] = []
        while len(losses) < settings.epochs and (not losses or len(losses) - np.argmin(losses) <= settings.patience):
            # The last batch is filled up from the first, so that all have one shape.
            for samples in np.resize(rng.permutation(fitted), (batches, settings.batch_size)):
                self._network.shake()
                self.descent.step(lr, lesson(samples))
            self._network.calm()
            with torch.no_grad():
                each = [self._objective(check)[0].item() for check in checks]
            losses.append(float(np.average(each, weights=[len(check.goal) for check in checks])))
        return {"loss": losses[-1], "epochs": len(losses)}


def _chunks(samples: np.ndarray) -> list[np.ndarray]:
    return np.split(samples, range(_CHUNK, len(samples), _CHUNK))


@checked
class DqnInRounds(Dqn):
    """Here `train_every` counts episodes, and targets come from the weights of `target_every` rounds before."""

    sample_size: Count
    epochs: Count
    patience: Count  # epochs without a lower loss on the held-out share, after which a fit ends
    held_out: Annotated[Share, Field(lt=1)]

    @property
    def _learner(self) -> type[DqnLearner]:
        return RoundsLearner

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.priority_exponent is not None:
            raise ValueError("agent.priority_exponent: a learner in rounds draws its sample uniformly")
