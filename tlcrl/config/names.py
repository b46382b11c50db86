"""The names under which built-in parts are stored, so that their code can move. A name never changes."""

import pkgutil
from typing import Any

PLACES = {
    "builtin:env.grid": "tlcrl.traffic.scenarios.grid.Grid",
    "builtin:env.commuters": "tlcrl.traffic.scenarios.bronx.Commuters",
    "builtin:env.random_trips": "tlcrl.traffic.scenarios.bronx.RandomTrips",
    "builtin:env.sumo": "tlcrl.traffic.scenarios.sumo.Sumo",
    "builtin:env.chain": "tlcrl.puzzles.Chain",
    "builtin:env.deep_sea": "tlcrl.puzzles.DeepSea",
    "builtin:abstraction.matrix": "tlcrl.traffic.abstractions.Matrix",
    "builtin:abstraction.queue": "tlcrl.traffic.abstractions.Queue",
    "builtin:abstraction.queue_phase": "tlcrl.traffic.abstractions.QueuePhase",
    "builtin:abstraction.movement": "tlcrl.traffic.movement.Movements",
    "builtin:reward.van_der_pol": "tlcrl.traffic.rewards.VanDerPol",
    "builtin:reward.delay": "tlcrl.traffic.rewards.Delay",
    "builtin:reward.wait": "tlcrl.traffic.rewards.Wait",
    "builtin:reward.pressure": "tlcrl.traffic.rewards.Pressure",
    "builtin:reward.throughput": "tlcrl.traffic.rewards.Throughput",
    "builtin:agent.dqn": "tlcrl.agents.dqn.learner.Dqn",
    "builtin:agent.ppo": "tlcrl.agents.ppo.learner.Ppo",
    "builtin:agent.random": "tlcrl.agents.rules.simple.Random",
    "builtin:agent.constant": "tlcrl.agents.rules.simple.Constant",
    "builtin:agent.plan": "tlcrl.agents.rules.programs.Plan",
    "builtin:agent.actuated": "tlcrl.agents.rules.programs.Actuated",
    "builtin:agent.webster": "tlcrl.agents.rules.webster.Webster",
    "builtin:agent.sotl": "tlcrl.agents.rules.adaptive.Sotl",
    "builtin:agent.greedy": "tlcrl.agents.rules.adaptive.Greedy",
    "builtin:agent.max_pressure": "tlcrl.agents.rules.adaptive.MaxPressure",
    "builtin:network.conv": "tlcrl.agents.networks.architectures.ConvNetwork",
    "builtin:network.mlp": "tlcrl.agents.networks.architectures.MlpNetwork",
    "builtin:network.movement": "tlcrl.agents.networks.architectures.MovementNetwork",
    "builtin:exploration.greedy": "tlcrl.agents.dqn.exploration.Greedy",
    "builtin:exploration.epsilon_greedy": "tlcrl.agents.dqn.exploration.EpsilonGreedy",
    "builtin:exploration.ucb": "tlcrl.agents.dqn.exploration.UpperConfidenceBound",
    "builtin:exploration.boltzmann": "tlcrl.agents.dqn.exploration.Boltzmann",
    "builtin:loss.huber": "tlcrl.agents.dqn.losses.Huber",
    "builtin:loss.squared": "tlcrl.agents.dqn.losses.Squared",
    "builtin:optimiser.adam": "tlcrl.agents.optimisers.Adam",
    "builtin:optimiser.rmsprop": "torch.optim.RMSprop",
    "builtin:optimiser.sgd": "torch.optim.SGD",
    "builtin:tracker.wandb": "tlcrl.tracking.mirror.mirrored",
}
_NAMES = {place: name for name, place in PLACES.items()}


def stable_name(target: str) -> str:
    """What is stored for a `_target_`. A part of the user's own keeps its module path."""
    return _NAMES.get(target, target)


def find(target: str) -> Any:
    """The class behind a stable name or a module path."""
    return pkgutil.resolve_name(PLACES.get(target, target))
