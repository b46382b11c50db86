"""Double DQN with K bootstrapped heads. DQN is the case K = 1."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from tlcrl.agents.descent import Descent
from tlcrl.agents.dqn.exploration import Choice, Exploration
from tlcrl.agents.dqn.hyperparameters import Hyperparameters
from tlcrl.agents.dqn.objective import Batch, TemporalDifference, best_actions
from tlcrl.agents.dqn.qfunction import QFunction, legal_values, vote
from tlcrl.agents.dqn.replay import Replay
from tlcrl.agents.dqn.sampling import Prioritized
from tlcrl.agents.dqn.targets import Targets
from tlcrl.agents.networks.scorer import Scorer
from tlcrl.agents.storage import stored_bytes, to_device
from tlcrl.config.schema import checked
from tlcrl.errors import UserError
from tlcrl.interface import Act, Cost, Step, Task

_DIAGNOSE_EVERY = 16  # updates; on a small network the diagnostics cost a fifth of one


@checked
class Dqn(Hyperparameters):
    def build(
        self,
        env: Task,
        device: torch.device,
        stream: Callable[[str], np.random.Generator],
        network: Any,
        optimiser: Any,
        loss: Any,
        exploration: Exploration,
        heads: int,
        prior: bool,
        source: Any,
        compile_after: int | None,
    ) -> DqnLearner:
        if heads < getattr(exploration, "least_heads", 1):
            raise UserError("exploration=ucb needs an ensemble: set heads to 2 or more, or use agent=bdqn")
        if source is not None and not isinstance(source, QFunction):
            raise UserError("source: only the policy of a DQN has Q-values to reuse")
        settings = replace(self, decide_every=source.decide_every) if source else self  # or their horizons differ
        learned = Scorer(network, env, heads)
        fixed = Scorer(network, env, heads).requires_grad_(False) if prior else None
        if source and self.fine_tune and not prior and source.can_go_on_in(learned, self.reward_scale):
            learned.load_state_dict(source.network.state_dict())
            source = None
        elif source:
            learned.silence()
        q = QFunction(learned, fixed, self.prior_scale, self.reward_scale, source, settings.decide_every).to(device)
        streams = {name: stream(name) for name in ("acting", "masks", "sampling")}
        descent = partial(Descent, optimiser=optimiser, max_grad_norm=self.max_grad_norm, compile_after=compile_after)
        return self._learner(q, settings, env, exploration, loss, descent, streams)

    @property
    def _learner(self) -> type[DqnLearner]:
        return DqnLearner


class DqnLearner:
    """What only training needs is made at its first use, so that playing a stored policy does without it."""

    acts_ahead = True  # with several workers, it may act on a step before it has learned from it

    def __init__(
        self,
        policy: QFunction,
        settings: Hyperparameters,
        env: Task,
        exploration: Exploration,
        loss: Callable[[Tensor], Tensor],
        new_descent: Callable[[nn.Module], Descent],
        streams: dict[str, np.random.Generator],
    ) -> None:
        self.policy, self.steps = policy, 0
        self._network, self._settings, self._exploration, self._streams = policy.network, settings, exploration, streams
        self._view, self._signals = env.views[0], len(env.actions)
        self._loss, self._new_descent = loss, new_descent
        self._device = next(policy.parameters()).device
        self._heads = policy.network.shape[0]
        self._acting_heads: dict[int, int] = {}  # by worker
        self._frozen: dict[int, tuple[Step, Tensor | None]] = {}  # of each worker's latest step
        self._finished_head = 0
        self._diagnostics = torch.zeros(4, device=self._device)  # count, loss, value, disagreement

    @cached_property
    def replay(self) -> Replay:
        shape = (self._signals, *self._network.shape)
        return Replay(self._view, shape, self._network.group, self._settings, self._streams["masks"], self._device)

    @cached_property
    def targets(self) -> Targets:
        return Targets(self._network, self.replay, self._settings)

    @cached_property
    def descent(self) -> Descent:
        return self._new_descent(TemporalDifference(self._network, self._loss))

    @property
    def updates(self) -> int:
        return self.descent.updates

    def start(self, env: Task, rng: np.random.Generator) -> Act:
        """The heads vote."""

        def act(step: Step) -> np.ndarray:
            if (step := self._paced(step)).forced:
                return step.legal.argmax(axis=1)
            self._network.calm()
            with torch.inference_mode():
                return vote(legal_values(self.policy(self._stacks(step)), step.legal), rng)

        return act

    def explore(self, env: Task, rng: np.random.Generator, step: Step) -> np.ndarray:
        """One head acts for a whole episode."""
        acting = self._streams["acting"]
        if step.first:
            self._acting_heads[step.worker] = int(acting.integers(self._heads))
        if (step := self._paced(step)).forced:
            return step.legal.argmax(axis=1)
        self._network.shake()
        learned = self.descent.infer(self._network, to_device(step.observation, self._device))
        frozen = self._frozen_at(step)
        values = legal_values(learned if frozen is None else learned + frozen, step.legal)
        head = self._acting_heads[step.worker]
        return self._exploration.choose(Choice(values, step.legal, head, self.steps, acting))

    def learn(self, before: Step, after: Step) -> None:
        settings, replay = self._settings, self.replay
        for step in map(self._paced, (before, after) if before.first else (after,)):
            is_valued = not step.terminal and (step.truncated or not (settings.fold_forced and step.forced))
            self.targets.forget(replay.add(step, self._frozen_at(step) if is_valued else None))
        if after.last:
            self._finished_head = self._acting_heads.pop(after.worker, 0)
        self.steps += 1
        self._train(after)

    def _train(self, latest: Step) -> None:
        settings, replay = self._settings, self.replay
        if self.steps >= settings.learning_starts and not self.steps % settings.train_every and replay.sampler.count:
            for _ in range(settings.updates_at_a_time(self._signals)):
                self.update(*replay.sampler.draw(settings.batch_size, self._streams["sampling"]))
        if not self.steps % settings.target_every:
            self.targets.copy(self._network)

    def update(self, drawn: np.ndarray, importance: np.ndarray | None = None) -> None:
        """One gradient step on what the replay's sampler has drawn."""
        replay, diagnosing = self.replay, not self.updates % _DIAGNOSE_EVERY
        slots = replay.whole_groups(drawn)
        batch = self._batch(slots, importance)
        self._network.shake()
        loss, values, error, weight = self.descent.step(self._settings.learning_rate(self.steps), batch)
        if diagnosing:
            self._diagnostics[0] += 1
            self._diagnostics[1] += loss
            self._diagnostics[2] += (values.gather(3, batch.action.expand_as(error)) * weight).sum()
            if self._heads > 1:  # the share of heads whose best legal action is not the most popular one
                preferred = best_actions(values, replay.illegal.read(slots))
                self._diagnostics[3] += (preferred != preferred.mode(1, keepdim=True).values).float().mean()
        if isinstance(replay.sampler, Prioritized):
            errors = error.abs().sum((2, 3)).reshape(len(drawn), -1).mean(1).cpu().numpy()
            replay.sampler.reprioritize(drawn, np.nan_to_num(errors, posinf=0))  # the run's own check reports those

    def report(self) -> dict[str, float]:
        count, *totals = self._diagnostics.tolist()
        self._diagnostics.zero_()
        names = ["loss", "q_mean", "disagreement"][: 2 + (self._heads > 1)] if count else []
        means = {name: total / count for name, total in zip(names, totals, strict=False)}
        return {"head": self._finished_head, **means, **getattr(self._exploration, "report", lambda _: {})(self.steps)}

    def cost(self) -> Cost:
        settings, view, (heads, parts, actions) = self._settings, self._view, self._network.shape
        slot = stored_bytes(view.shape, sparse=view.sparse) + 8 * (view.frames + 7)
        slot += 4 * (actions * (2 * heads * parts + 1) + heads + parts)
        weights = sum(weight.numel() for weight in self._network.parameters())
        flops = self._network.flops * settings.batch_size * self._network.group * (3 + settings.double)
        updates = settings.updates_at_a_time(self._signals) / settings.train_every
        return Cost(12 * weights + settings.transitions(self._signals) * slot, flops, updates)

    def state(self) -> dict[str, Any]:
        return {
            "policy": self.policy.state_dict(),
            **{name: getattr(self, name).state() for name in ("targets", "descent", "replay")},
            "steps": self.steps,
            "heads": dict(self._acting_heads),
            "diagnostics": self._diagnostics,
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.policy.load_state_dict(state["policy"])
        for name in ("targets", "descent", "replay"):
            getattr(self, name).restore(state[name])
        self.steps, self._acting_heads = state["steps"], dict(state["heads"])
        self._diagnostics.copy_(state["diagnostics"])
        self._frozen.clear()

    def _paced(self, step: Step) -> Step:
        """Between its decisions, a signal may only keep its green, as long as that is legal."""
        if not step.index % self._settings.pace(step):
            return step
        kept = step.legal & (np.arange(step.legal.shape[1]) == step.executed[:, None])
        return replace(step, legal=np.where(kept.any(axis=1, keepdims=True), kept, step.legal))

    def _stacks(self, step: Step) -> list[Tensor]:
        return [to_device(stack, self._device) for stack in step.stacks]

    def _frozen_at(self, step: Step) -> Tensor | None:
        """Computed once for acting and for the replay."""
        if not self.policy.has_frozen:
            return None
        if self._frozen.get(step.worker, (None,))[0] is not step:
            with torch.inference_mode():
                self._frozen[step.worker] = step, self.policy.frozen(self._stacks(step))
        return self._frozen[step.worker][1]

    def _batch(self, slots: np.ndarray, importance: np.ndarray | None) -> Batch:
        replay, has_frozen = self.replay, self.policy.has_frozen
        following = judged = replay.next.take(slots)
        asked = None
        if self._settings.double and not self.descent.is_compiled:  # compiled code wants the same shapes every time
            rows = replay.has_choice.take(following).nonzero()[0]
            if len(rows) < len(slots):
                asked, judged = to_device(rows, self._device), following.take(rows)
        is_double = self._settings.double and len(judged) > 0
        return Batch(
            self._network.ready(replay.observations(slots)),
            replay.action.read(slots),
            replay.reward.read(slots),
            replay.discount.read(slots),
            replay.frozen.read(slots) if has_frozen else None,
            replay.mask.read(slots) if self._heads > 1 else None,
            None if importance is None else to_device(importance.repeat(replay.group), self._device).view(-1, 1, 1, 1),
            self.targets.values(following),
            replay.illegal.read(following),
            asked,
            self._network.ready(replay.observations(judged)) if is_double else None,
            replay.frozen.read(judged) if is_double and has_frozen else None,
        )
