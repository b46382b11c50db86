"""The one learner: double DQN with K bootstrapped heads. DQN is the case K = 1."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tlcrl.agents.dqn.exploration import Choice, Exploration, linear
from tlcrl.agents.dqn.hyperparameters import Hyperparameters
from tlcrl.agents.dqn.losses import slope_of
from tlcrl.agents.dqn.qfunction import FrameStacks, QFunction, Vote, legal_values
from tlcrl.agents.dqn.replay import Replay
from tlcrl.agents.dqn.sampling import Prioritized
from tlcrl.agents.dqn.storage import to_device
from tlcrl.agents.dqn.targets import Targets
from tlcrl.agents.networks.layers import Autograd, NoisyDense
from tlcrl.agents.optimisers import Adam
from tlcrl.errors import UserError
from tlcrl.interface import Controller, Step, View

_DIAGNOSE_EVERY = 16  # updates; on a small network the diagnostics cost a fifth of one


class Learner:
    """`streams` are the random generators named acting, masks and sampling."""

    def __init__(
        self,
        q: QFunction,
        settings: Hyperparameters,
        exploration: Exploration,
        loss: Any,
        *,
        views: Sequence[View],
        signals: int,
        actions: int,
        streams: Mapping[str, np.random.Generator],
    ) -> None:
        self.q, self.steps, self.updates = q, 0, 0
        self._settings, self._exploration, self._streams, self._views = settings, exploration, streams, views
        self._loss, self._slope = loss, slope_of(loss)
        trained = [p for p in q.network.parameters() if p.requires_grad or not isinstance(q.network, Autograd)]
        self._device = trained[0].device
        self._parts = q.network.parts
        self.replay = Replay(
            views[0], (signals, q.heads, self._parts, actions), settings, streams["masks"], self._device
        )
        self._targets = Targets(q.network, self.replay, settings)
        self._optimiser = Adam(trained, settings.max_grad_norm)
        self._stacks = FrameStacks(views, self._device)
        self._has_frozen = q.prior is not None or q.source is not None
        self._even_share = torch.tensor(1 / settings.batch_size, device=self._device)
        self._diagnostics = torch.zeros(4, device=self._device)  # count, loss, value, disagreement
        by_hand = not isinstance(q.network, Autograd) and hasattr(loss, "slope")
        # Spares every operation autograd's bookkeeping. The public wrapper would cost a fair part of what that saves.
        self._quickly = functools.partial(torch._C._InferenceMode, by_hand)
        self._head = 0
        self._frozen: Tensor | None = None
        self._set_noise(True)

    def observe(self, step: Step) -> None:
        """Takes every step of a training episode, the first and the last too."""
        with self._quickly():
            self._observe(step)

    def _observe(self, step: Step) -> None:
        settings = self._settings
        self._stacks.push(step)
        needed = (
            self._has_frozen and not step.terminal and (step.truncated or not (settings.fold_forced and step.forced))
        )
        self._frozen = self.q.frozen(self._stacks.tensors()) if needed else None
        self._targets.forget(self.replay.add(step, self._frozen))
        if step.first:
            self._head = int(self._streams["acting"].integers(self.q.heads))
            return
        self.steps += 1
        if (
            self.steps >= settings.learning_starts
            and not self.steps % settings.train_every
            and self.replay.sampler.count
        ):
            for _ in range(settings.updates_at_a_time(len(step.legal))):
                self.update(*self.replay.sampler.draw(settings.batch_size, self._streams["sampling"]))
        if not self.steps % settings.target_every:
            self.copy_target()

    def act(self, step: Step) -> np.ndarray:
        """For the step that was observed last."""
        if step.forced:
            return step.legal.argmax(axis=1)
        with self._quickly():
            values = legal_values(self.q.values(self._stacks.tensors(), self._frozen), step.legal)
        return self._exploration.choose(Choice(values, step.legal, self._head, self.steps, self._streams["acting"]))

    def update(self, slots: np.ndarray, importance: np.ndarray | None = None) -> None:
        """One gradient step. The loss is each head's mean over the transitions that it may see, averaged over heads."""
        settings, replay, size = self._settings, self.replay, len(slots)
        following = replay.next.take(slots)
        # Double-Q asks the online network for the best next action, unless only one is legal.
        undecided = replay.has_choice.take(following).nonzero()[0] if settings.double else slots[:0]
        states = np.concatenate([slots, following.take(undecided)])
        q, backward = self.q.network.trace(replay.observations(states))
        if self._has_frozen:
            q = q + replay.frozen.read(states)

        future = self._targets.values(following)
        judge = q[size:]
        if len(undecided) < size:
            judge = future.index_copy(0, to_device(undecided, self._device), judge)
        best = future.gather(3, self._greedy(judge, following))
        target = torch.addcmul(replay.reward.read(slots), replay.discount.read(slots), best)

        share = self._even_share
        if self.q.heads > 1:
            mask = replay.mask.read(slots)
            share = mask / (mask.sum(0).clamp_(min=1) * self.q.heads)
        if importance is not None:
            share = share * to_device(importance, self._device)[:, None, None, None]
        chosen = replay.chosen.read(slots)
        error, weight = q[:size] - target, chosen * share  # the other actions' errors get no weight
        if not self.updates % _DIAGNOSE_EVERY:
            self._diagnose(slots, q[:size], error, weight)
        backward(self._slope(error) * weight)
        self._optimiser.step(self._learning_rate())
        self.updates += 1
        if isinstance(replay.sampler, Prioritized):
            errors = (error.abs() * chosen).sum((2, 3)).mean(1).cpu().numpy()
            if not np.isfinite(errors).all():
                raise self._divergence()
            replay.sampler.reprioritize(slots, errors)

    def copy_target(self) -> None:
        self._targets.copy(self.q.network)

    def retrace(self, step: Step) -> None:
        """Takes again the steps of an interrupted episode, all of which the restored state has already learned from."""
        self._stacks.push(step)

    def report(self) -> dict[str, float]:
        """What there is to log about the episode that has just ended."""
        self.check_finite()
        count, *totals = self._diagnostics.tolist()
        self._diagnostics.zero_()
        names = ["loss", "q_mean", "disagreement"][: 2 + (self.q.heads > 1)] if count else []
        means = {name: total / count for name, total in zip(names, totals, strict=False)}
        return {"head": self._head, **means, **getattr(self._exploration, "report", lambda _: {})(self.steps)}

    @contextmanager
    def evaluating(self, rng: np.random.Generator) -> Iterator[Controller]:
        """The greedy policy, for one episode. It leaves no trace in training."""
        self._set_noise(False)
        try:
            with torch.random.fork_rng(devices=[self._device] if self._device.type == "cuda" else []):
                yield Vote(self.q, FrameStacks(self._views, self._device), rng)
        finally:
            self._set_noise(True)

    def state(self) -> dict[str, Any]:
        self.check_finite()
        return {
            "network": self.q.network.state_dict(),
            "prior": self.q.prior and self.q.prior.state_dict(),
            "targets": self._targets.state(),
            "optimiser": self._optimiser.state(),
            "replay": self.replay.state(),
            "streams": {name: stream.bit_generator.state for name, stream in self._streams.items()},
            "noise": torch.get_rng_state(),
            "cuda_noise": torch.cuda.get_rng_state() if self._device.type == "cuda" else None,
            "counters": (self.steps, self.updates, self._head),
            "frozen": self._frozen,
            "diagnostics": self._diagnostics,
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.q.network.load_state_dict(state["network"])
        if self.q.prior:
            self.q.prior.load_state_dict(state["prior"])
        self._targets.restore(state["targets"])
        self._optimiser.restore(state["optimiser"])
        self.replay.restore(state["replay"])
        for name, stream in self._streams.items():
            stream.bit_generator.state = state["streams"][name]
        torch.set_rng_state(state["noise"])
        if self._device.type == "cuda" and state["cuda_noise"] is not None:
            torch.cuda.set_rng_state(state["cuda_noise"])
        self.steps, self.updates, self._head = state["counters"]
        self._frozen = None if state["frozen"] is None else state["frozen"].to(self._device, copy=True)
        self._diagnostics.copy_(state["diagnostics"])

    def _greedy(self, q: Tensor, slots: np.ndarray) -> Tensor:
        """Each head's best legal action, which all its parts follow: [batch, heads, parts, 1]."""
        if self._parts == 1:
            return (q + self.replay.illegal.read(slots)).argmax(3, keepdim=True)
        totals = q.sum(2, keepdim=True) + self.replay.illegal.read(slots)
        return totals.argmax(3, keepdim=True).expand(-1, -1, self._parts, -1)

    def _learning_rate(self) -> float:
        settings = self._settings
        if settings.lr_final is None or settings.lr_steps is None:
            return settings.lr
        return linear(settings.lr, settings.lr_final, settings.lr_steps, self.steps)

    def _diagnose(self, slots: np.ndarray, q: Tensor, error: Tensor, weight: Tensor) -> None:
        """Disagreement is the share of heads whose best legal action is not the most popular one."""
        self._diagnostics[0] += 1
        self._diagnostics[1] += (self._loss(error) * weight).sum()
        self._diagnostics[2] += (q * weight).sum()
        if self.q.heads > 1:
            preferred = self._greedy(q, slots)
            self._diagnostics[3] += (preferred != preferred.mode(1, keepdim=True).values).float().mean()

    def _set_noise(self, on: bool) -> None:
        for layer in self.q.network.modules():
            if isinstance(layer, NoisyDense):
                layer.exploring = on

    def check_finite(self) -> None:
        if not (self._optimiser.weights.sum() + self._diagnostics.sum()).isfinite():
            raise self._divergence()

    def _divergence(self) -> UserError:
        return UserError(
            f"The loss became NaN or infinite by step {self.steps}. Check that rewards and observations are finite, "
            "or lower agent.lr or agent.reward_scale."
        )
