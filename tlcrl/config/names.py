"""The names under which built-in parts are stored, so that their code can move. A name never changes."""

import pkgutil
from typing import Any

PLACES = {
    "builtin:env.grid": "tlcrl.traffic.scenarios.grid.Grid",
    "builtin:env.commuters": "tlcrl.traffic.scenarios.bronx.Commuters",
    "builtin:env.random_trips": "tlcrl.traffic.scenarios.bronx.RandomTrips",
    "builtin:env.sumo": "tlcrl.traffic.scenarios.sumo.Sumo",
    "builtin:env.towns": "tlcrl.traffic.scenarios.towns.Towns",
    "builtin:env.chain": "tlcrl.puzzles.Chain",
    "builtin:env.deep_sea": "tlcrl.puzzles.DeepSea",
    "builtin:abstraction.matrix": "tlcrl.traffic.abstractions.Matrix",
    "builtin:abstraction.queue": "tlcrl.traffic.abstractions.Queue",
    "builtin:abstraction.queue_phase": "tlcrl.traffic.abstractions.QueuePhase",
    "builtin:abstraction.movement": "tlcrl.traffic.movement.Movements",
    "builtin:abstraction.detailed": "tlcrl.traffic.details.DetailedMovements",
    "builtin:abstraction.lane_waits": "tlcrl.traffic.resco.LaneWaits",
    "builtin:abstraction.turn_pressure": "tlcrl.traffic.resco.TurnPressure",
    "builtin:abstraction.lane_counts": "tlcrl.traffic.lane_counts.LaneCounts",
    "builtin:abstraction.lane_segments": "tlcrl.traffic.lane_counts.LaneSegments",
    "builtin:abstraction.pressure_demand": "tlcrl.traffic.lane_counts.PressureDemand",
    "builtin:reward.van_der_pol": "tlcrl.traffic.rewards.VanDerPol",
    "builtin:reward.delay": "tlcrl.traffic.rewards.Delay",
    "builtin:reward.wait": "tlcrl.traffic.rewards.Wait",
    "builtin:reward.pressure": "tlcrl.traffic.rewards.Pressure",
    "builtin:reward.throughput": "tlcrl.traffic.rewards.Throughput",
    "builtin:reward.total_wait": "tlcrl.traffic.resco.TotalWait",
    "builtin:reward.queue_difference": "tlcrl.traffic.resco.QueueDifference",
    "builtin:reward.queue_length": "tlcrl.traffic.lane_counts.QueueLength",
    "builtin:reward.queue_pressure": "tlcrl.traffic.lane_counts.QueuePressure",
    "builtin:agent.dqn": "tlcrl.agents.dqn.learner.Dqn",
    "builtin:agent.dqn_in_rounds": "tlcrl.agents.dqn.rounds.DqnInRounds",
    "builtin:agent.ppo": "tlcrl.agents.ppo.learner.Ppo",
    "builtin:agent.pretrained": "tlcrl.runs.pretrained.Pretrained",
    "builtin:agent.random": "tlcrl.agents.rules.simple.Random",
    "builtin:agent.constant": "tlcrl.agents.rules.simple.Constant",
    "builtin:agent.plan": "tlcrl.agents.rules.programs.Plan",
    "builtin:agent.actuated": "tlcrl.agents.rules.programs.Actuated",
    "builtin:agent.webster": "tlcrl.agents.rules.webster.Webster",
    "builtin:agent.sotl": "tlcrl.agents.rules.adaptive.Sotl",
    "builtin:agent.greedy": "tlcrl.agents.rules.adaptive.Greedy",
    "builtin:agent.max_pressure": "tlcrl.agents.rules.adaptive.MaxPressure",
    "builtin:agent.advanced_max_pressure": "tlcrl.agents.rules.advanced.AdvancedMaxPressure",
    "builtin:network.conv": "tlcrl.agents.networks.architectures.ConvNetwork",
    "builtin:network.mlp": "tlcrl.agents.networks.architectures.MlpNetwork",
    "builtin:network.movement": "tlcrl.agents.networks.architectures.MovementNetwork",
    "builtin:network.packed": "tlcrl.agents.networks.packed.PackedNetwork",
    "builtin:network.separate_mlp": "tlcrl.agents.networks.separate.SeparateMlp",
    "builtin:network.separate_conv": "tlcrl.agents.networks.separate.SeparateConv",
    "builtin:network.frap": "tlcrl.agents.networks.frap.Frap",
    "builtin:network.attention": "tlcrl.agents.networks.attention.NeighbourAttention",
    "builtin:exploration.greedy": "tlcrl.agents.dqn.exploration.Greedy",
    "builtin:exploration.epsilon_greedy": "tlcrl.agents.dqn.exploration.EpsilonGreedy",
    "builtin:exploration.epsilon_decay": "tlcrl.agents.dqn.exploration.EpsilonDecay",
    "builtin:exploration.ucb": "tlcrl.agents.dqn.exploration.UpperConfidenceBound",
    "builtin:exploration.boltzmann": "tlcrl.agents.dqn.exploration.Boltzmann",
    "builtin:loss.huber": "tlcrl.agents.dqn.losses.Huber",
    "builtin:loss.squared": "tlcrl.agents.dqn.losses.Squared",
    "builtin:optimiser.adam": "tlcrl.agents.optimisers.Adam",
    "builtin:optimiser.rmsprop": "torch.optim.RMSprop",
    "builtin:optimiser.sgd": "torch.optim.SGD",
    "builtin:tracker.wandb": "tlcrl.tracking.mirror.mirrored",
    "builtin:sensors.perfect": "tlcrl.traffic.sensing.perfect.Perfect",
    "builtin:sensors.loops": "tlcrl.traffic.sensing.loops.Loops",
    "builtin:sensors.camera": "tlcrl.traffic.sensing.camera.Camera",
    "builtin:sensors.connected": "tlcrl.traffic.sensing.connected.Connected",
}
_NAMES = {place: name for name, place in PLACES.items()}


def stable_name(target: str) -> str:
    """What is stored for a `_target_`. A part of the user's own keeps its module path."""
    return _NAMES.get(target, target)


def find(target: str) -> Any:
    """The class behind a stable name or a module path."""
    return pkgutil.resolve_name(PLACES.get(target, target))
