"""Stable-Baselines3's DQN on an environment that costs nothing, and its PPO on ours."""

import itertools
import time
from collections.abc import Sequence
from contextlib import closing
from typing import Any

import gymnasium
import numpy as np
import torch
from stable_baselines3 import DQN, PPO

from tlcrl.adapters import TrafficGym

_SECONDS = 6.0


class Free(gymnasium.Env):
    def __init__(self, shape: tuple[int, ...]) -> None:
        is_image = len(shape) == 3
        self.observation_space = gymnasium.spaces.Box(0, 255, shape, np.uint8 if is_image else np.float32)
        self.action_space = gymnasium.spaces.Discrete(2)
        frames = np.random.default_rng(0).random((64, *shape))
        self._frames = itertools.cycle((frames < 0.01).astype(np.uint8) if is_image else frames.astype(np.float32))

    def reset(self, **_: Any) -> tuple[np.ndarray, dict[str, Any]]:
        return next(self._frames), {}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        return next(self._frames), float(action), False, False, {}


def dqn(shape: tuple[int, ...], replay: int, target_every: int, epsilon: float, device: str) -> float:
    """Seconds per step with a full replay, for observations of `shape`: Mnih's network, or 512 units on a vector."""
    torch.set_num_threads(1)
    # For images the default extractor is Mnih's, with its 512 units.
    policy, widths = ("CnnPolicy", []) if len(shape) == 3 else ("MlpPolicy", [512])
    model = DQN(
        policy,
        Free(shape),
        policy_kwargs={"net_arch": widths},
        buffer_size=replay,
        learning_starts=replay,
        batch_size=32,
        train_freq=1,
        target_update_interval=target_every,
        exploration_initial_eps=epsilon,
        exploration_final_eps=epsilon,
        device=device,
        seed=0,
    ).learn(replay + 20)
    began, first = time.perf_counter(), model.num_timesteps
    while time.perf_counter() - began < _SECONDS:
        model.learn(100, reset_num_timesteps=False)
    return (time.perf_counter() - began) / (model.num_timesteps - first)


def ppo(overrides: Sequence[str], rollout: int, rollouts: int, device: str) -> float:
    """Seconds per step, after a first rollout. It has separate networks of 64 and 64 units for policy and value."""
    torch.set_num_threads(1)
    with closing(TrafficGym(*overrides)) as env:
        network = {"net_arch": [64, 64], "activation_fn": torch.nn.ReLU}
        model = PPO(
            "MlpPolicy", env, n_steps=rollout, batch_size=64, n_epochs=10, policy_kwargs=network, device=device, seed=0
        )
        model.learn(rollout)
        began = time.perf_counter()
        model.learn(rollouts * rollout, reset_num_timesteps=False)
        return (time.perf_counter() - began) / (rollouts * rollout)
