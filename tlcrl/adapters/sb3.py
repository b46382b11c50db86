"""Lets Stable-Baselines3, which must be installed, train one policy for all the signals of a TrafficParallel."""

from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvStepReturn

from tlcrl.adapters.parallel import TrafficParallel


class SharedPolicy(VecEnv):
    """Each signal is one of the vector's environments. Asking for a green that a signal lacks keeps the current one."""

    def __init__(self, env: TrafficParallel) -> None:
        self._env, self._agents = env, env.possible_agents
        most_greens = max(int(space.n) for space in env.action_spaces.values())
        super().__init__(len(self._agents), env.observation_space(self._agents[0]), spaces.Discrete(most_greens))

    def reset(self) -> np.ndarray:
        observations, self._infos = self._env.reset(self._seeds[0], self._options[0])
        self._reset_seeds()
        self._reset_options()
        self.reset_infos = list(self._infos.values())
        return np.stack(list(observations.values()))

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = {
            agent: action if action < len(info["action_mask"]) else info["executed"]
            for (agent, info), action in zip(self._infos.items(), actions.tolist(), strict=True)
        }

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, _, truncated, self._infos = self._env.step(self._actions)
        infos, is_over = list(self._infos.values()), not self._env.agents
        if is_over:
            for agent, info in self._infos.items():
                info.update({"terminal_observation": observations[agent], "TimeLimit.truncated": truncated[agent]})
        stacked = self.reset() if is_over else np.stack(list(observations.values()))
        return stacked, np.array(list(rewards.values()), np.float32), np.full(self.num_envs, is_over), infos

    def close(self) -> None:
        self._env.close()

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [getattr(self._env, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        setattr(self._env, attr_name, value)

    def env_method(self, method_name: str, *args: Any, indices: VecEnvIndices = None, **keys: Any) -> list[Any]:
        """The signals share one environment, so the method is called once."""
        result = getattr(self._env, method_name)(*args, **keys)
        return [result for _ in self._get_indices(indices)]

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]
