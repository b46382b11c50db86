"""Finds what is wrong with a job before it is launched, and estimates what it will need."""

import contextlib
import json
from dataclasses import dataclass

from tlcrl.config.settings import Settings, build
from tlcrl.interface import Cost
from tlcrl.runs.assembly import build_learner, choose_device, make_environment
from tlcrl.runs.policy import Policy, Spaces
from tlcrl.runs.reuse import check_source, load_source, locate_source

_PROCESS_BYTES = 950 * 2**20  # Python, SUMO, the default build of torch, and either its compiler or numba
_SIGNAL_BYTES = 4 * 2**20  # the roads and vehicles that come with a signal
_SIMULATOR_BYTES = 20 * 2**20  # of each further process of SUMO, which shares its code with the others
CUDA_BYTES = 2 * 2**30  # of the host's memory, for CUDA's context and libraries
_USUAL_BATCH = 32


@dataclass(frozen=True)
class Footprint:
    memory_bytes: int
    disk_bytes: int
    parameters: int  # of the policy, priors included
    update_flops: int
    updates_per_step: float


_spaces: dict[str, Spaces] = {}


def check(settings: Settings) -> Footprint:
    """Loads the scenario in SUMO, checks the source and builds the learner. Raises UserError."""
    source = load_source(settings) if settings.options.source else None
    spaces = _spaces_of(settings, source)
    base = _PROCESS_BYTES + _SIGNAL_BYTES * len(spaces.actions)
    if (workers := settings.options.workers) > 1:  # as many again evaluate
        base += (2 * workers - 1) * (_SIMULATOR_BYTES + _SIGNAL_BYTES * len(spaces.actions))
    if not settings.learns:
        return Footprint(base, 2**17, 0, 0, 0)
    import torch

    if source:
        check_source(settings, source, spaces)
    if "optimiser" in settings.config:
        build("optimiser", settings.config["optimiser"])([torch.zeros(1, 1, requires_grad=True)], lr=1.0)
    agent = build_learner(settings.config, spaces, choose_device("cpu"), source)
    parameters = sum(weight.numel() for weight in agent.weights().values() if isinstance(weight, torch.Tensor))
    if hasattr(agent.learner, "cost"):
        cost = agent.learner.cost()
    else:  # Adam's moments, and an update each step
        agent.restore(agent.state())  # a fault in either would otherwise show only at the first checkpoint
        cost = Cost(8 * parameters, 6 * parameters * _USUAL_BATCH, 1.0)

    policy = 4 * parameters
    stored = policy + cost.state_bytes + (locate_source(settings).stat().st_size if source else 0)
    device = settings.options.device
    on_gpu = device == "cuda" or (device == "auto" and torch.cuda.device_count() > 0)
    # A resume maps the checkpoint into memory beside the live copy.
    memory = base + policy + 2 * stored + CUDA_BYTES * on_gpu
    return Footprint(memory, 2 * stored + policy, parameters, cost.update_flops, cost.updates_per_step)


def _spaces_of(settings: Settings, source: Policy | None) -> Spaces:
    groups = ["env", "abstraction", "reward", "sensors"]
    agent = getattr(settings.agent, "needs", None) if settings.learns else settings.config["agent"]
    key = json.dumps([*map(settings.config.get, groups), agent, source and repr(source.abstractions())], default=str)
    if key not in _spaces:
        with contextlib.closing(make_environment(settings, source)) as env:
            _spaces[key] = Spaces.of(env)
    return _spaces[key]
