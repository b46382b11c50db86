"""The `agent.*` keys that both families of learners have. conf/learner.yaml holds their defaults."""

from tlcrl.config.schema import Count, NonNegative, Positive, Share, checked


def linear(start: float, end: float, steps: int, step: int) -> float:
    return start + (end - start) * min(step / steps, 1)


@checked
class Common:
    lr: Positive
    lr_final: NonNegative | None
    lr_steps: Count | None
    gamma: Share
    batch_size: Count
    reward_scale: Positive
    max_grad_norm: Positive | None

    def learning_rate(self, step: int) -> float:
        if self.lr_final is None or self.lr_steps is None:
            return self.lr
        return linear(self.lr, self.lr_final, self.lr_steps, step)

    def __post_init__(self) -> None:
        if (self.lr_final is None) != (self.lr_steps is None):
            raise ValueError("agent.lr_final, agent.lr_steps: set both or neither")
