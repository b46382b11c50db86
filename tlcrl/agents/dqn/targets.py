"""The target network, with its values remembered from one copy to the next."""

import copy
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tlcrl.agents.dqn.hyperparameters import Hyperparameters
from tlcrl.agents.dqn.replay import Replay
from tlcrl.agents.networks.scorer import Scorer
from tlcrl.agents.storage import Table


class Targets:
    def __init__(self, online: Scorer, replay: Replay, settings: Hyperparameters) -> None:
        self._network, self._replay = copy.deepcopy(online).requires_grad_(False), replay
        self._network.calm()
        frozen = replay.frozen.tensor
        self._values = Table(tuple(frozen.shape), frozen.device)
        self._known = np.zeros(replay.slots, dtype=bool)
        self._chunk = 2 * settings.batch_size  # groups
        self._draws_per_copy = settings.batch_size * settings.target_every / settings.train_every

    def copy(self, online: Scorer) -> None:
        self.load(online.state_dict())

    def load(self, weights: dict[str, Tensor]) -> None:
        self._network.load_state_dict(weights)
        self._known[:] = False

    def forget(self, slots: slice) -> None:
        self._known[slots] = False

    def values(self, slots: np.ndarray) -> Tensor:
        """The target Q, frozen term included, of the states in `slots`: [batch, heads, parts, actions]."""
        known = self._known.take(slots)
        if np.count_nonzero(known) < len(slots):
            missing = self._replay.whole_groups(self._with_company(slots[~known][:: self._replay.group]))
            with torch.inference_mode():
                values = self._network(self._replay.observations(missing))
            self._values.write(missing, values + self._replay.frozen.read(missing))
            self._known[missing] = True
        return self._values.read(slots)

    def _with_company(self, missing: np.ndarray) -> np.ndarray:
        """Where nearly every state will be drawn before the next copy, full batches are the cheapest way there."""
        missing, sampler = np.unique(missing), self._replay.sampler
        if self._draws_per_copy < 2 * sampler.count:
            return missing
        wanted = np.zeros_like(self._known)
        wanted[self._replay.next.take(sampler.members)] = True
        wanted[missing] = False
        return np.concatenate([missing, (wanted & ~self._known).nonzero()[0][: self._chunk - len(missing)]])

    def state(self) -> dict[str, Any]:
        # A value's last bits depend on the batch that it was computed in, so an exact resume needs the cache.
        known = self._known.nonzero()[0]
        return {
            "network": self._network.state_dict(),
            "known": torch.from_numpy(known),
            "values": self._values.read(known),
        }

    def restore(self, state: dict[str, Any]) -> None:
        self._network.load_state_dict(state["network"])
        known = state["known"].numpy()
        self._known[known] = True
        self._values.write(known, state["values"])
