"""DQN's `agent.*` keys. conf/learner.yaml holds their defaults."""

import math
from typing import Annotated

from pydantic import Field

from tlcrl.agents.hyperparameters import Common
from tlcrl.config.schema import Count, NonNegative, Positive, Share, Whole, checked
from tlcrl.interface import Step


@checked
class Hyperparameters(Common):
    double: bool
    n_step: Count
    replay_size: Count
    learning_starts: Whole
    train_every: Count
    target_every: Count
    signals_per_update: Count | None
    mask_probability: Annotated[Share, Field(gt=0)]
    prior_scale: NonNegative
    fold_forced: bool
    priority_exponent: Share | None
    importance_exponent: Share
    decide_every: Positive | None = None
    own_reward: bool = False
    fine_tune: bool = False
    trial_episodes: Whole = 0
    replay_per_signal: bool = False

    def transitions(self, signals: int) -> int:
        """That the replay holds in all."""
        return self.replay_size * (signals if self.replay_per_signal else 1)

    def pace(self, step: Step) -> int:
        """The environment's steps from one decision to the next."""
        if self.decide_every is None or step.snapshot is None:
            return 1
        return max(math.floor(round(self.decide_every / step.snapshot.interval, 6)), 1)

    def updates_at_a_time(self, signals: int) -> int:
        return math.ceil(signals / (self.signals_per_update or signals))

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.replay_size < self.batch_size:
            raise ValueError(f"agent.replay_size={self.replay_size}: should be at least the batch, {self.batch_size}")
