"""A policy in someone else's TraCI or libsumo loop."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tlcrl.errors import UserError
from tlcrl.interface import Step
from tlcrl.runs.policy import Policy, greedy
from tlcrl.traffic.control import Control
from tlcrl.traffic.environment import observe, read_scenario, views_of
from tlcrl.traffic.scenarios.base import Supervision


class Attachment:
    """Controls signals under the timing rules that the policy was trained with."""

    def __init__(self, policy: Policy, api: Any, signals: Sequence[str] | None, seed: int) -> None:
        env = policy.config["env"]
        keys: dict[str, Any] = {key: env[key] for key in Supervision.__dataclass_fields__}
        keys["signals"] = signals or keys["signals"]
        roads, rules = read_scenario(api, Supervision(**keys))
        self._abstractions = policy.abstractions()
        self._control = Control(api, roads, rules, self._abstractions)
        self._interval = rules.ticks(rules.decision_interval)
        snapshot, legal = self._control.look()
        views, actions = views_of(self._abstractions, snapshot), [signal.program.greens for signal in roads.signals]
        try:
            policy.check_fit(views, actions, env)
        except UserError as error:
            raise UserError(f"The policy does not fit this network: {error}") from None
        self._controller = greedy(policy.q_function(views, roads.most_greens), views, np.random.default_rng(seed))
        self._decide(snapshot, legal)

    def step(self) -> None:
        """Call once after each step of the simulation."""
        self._control.tick()
        if self._control.now % self._interval == 0:
            self._decide(*self._control.look())

    def _decide(self, snapshot: Any, legal: np.ndarray) -> None:
        frames, first = observe(self._abstractions, snapshot), self._control.now == 0
        step = Step(frames, legal, snapshot.green, np.zeros(len(legal)), first, snapshot=snapshot)
        self._control.request(self._controller.act(step).tolist())
