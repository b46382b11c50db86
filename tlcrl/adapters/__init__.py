"""The environments behind the Gymnasium and PettingZoo interfaces, for other libraries' learners."""

from tlcrl.adapters.gym import TrafficGym
from tlcrl.adapters.parallel import TrafficParallel

__all__ = ["TrafficGym", "TrafficParallel"]
