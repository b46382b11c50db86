"""Finds what is wrong with a job before it is launched, and estimates what it will need."""

import contextlib
import json
import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from tlcrl.config.settings import COMPONENTS, Settings
from tlcrl.errors import UserError
from tlcrl.interface import View
from tlcrl.runs.assembly import make_environment

if TYPE_CHECKING:
    from tlcrl.runs.policy import Policy

_PROCESS_BYTES = 450 * 2**20  # Python, torch and SUMO with a small network
_SIGNAL_BYTES = 4 * 2**20  # the roads and vehicles that come with a signal
_BYTES_PER_SPARSE_CELL = 0.5  # a jam fills one cell in 25, at 6 bytes each and twice that while the store is moved
_CONVOLUTION_WORK = 500  # multiplications per cell of a matrix, roughly


@dataclass(frozen=True)
class Footprint:
    memory_bytes: int
    disk_bytes: int
    parameters: int
    update_flops: int
    updates_per_step: float


@dataclass(frozen=True)
class _Shapes:
    views: tuple[View, ...]
    actions: Any


_shapes: dict[str, _Shapes] = {}


def check(settings: Settings) -> Footprint:
    """Loads the scenario in SUMO, checks the source and lays out the network. Raises UserError."""
    source = None
    if settings.options.source:
        from tlcrl.runs.reuse import load_source

        source = load_source(settings)
    shapes = _shapes_of(settings, source)
    base = _PROCESS_BYTES + _SIGNAL_BYTES * len(shapes.actions)
    if not settings.learns:
        return Footprint(base, 2**17, 0, 0, 0)
    if source:
        from tlcrl.runs.reuse import check_source, locate_source

        check_source(settings, source, shapes.views, shapes.actions)
    if settings.config["exploration"]["name"] == "ucb" and settings.options.heads < 2:
        raise UserError("exploration=ucb needs an ensemble: set heads to 2 or more, or use agent=bdqn")

    view, agent, heads = shapes.views[0], settings.agent, settings.options.heads
    actions = max(map(len, shapes.actions))
    parameters, flops, parts = _measure_network(settings, view, actions)
    frame = math.prod(view.shape) * (_BYTES_PER_SPARSE_CELL if view.sparse else 4)
    replay = int(
        agent.replay_size * (frame + 8 * (view.frames + 6) + 4 * (2 * actions * (heads * parts + 1) + heads + parts))
    )
    policy = 4 * parameters * (1 + settings.options.prior)
    checkpoint = policy + 12 * parameters + replay
    # A resume maps the checkpoint into memory beside the live copy.
    reused = locate_source(settings).stat().st_size if source else 0
    memory = base + 4 * parameters + 2 * (checkpoint + reused)
    flops *= agent.batch_size * (3 + agent.double)
    disk = 2 * (checkpoint + reused) + policy
    return Footprint(memory, disk, parameters, flops, agent.updates_at_a_time(len(shapes.actions)) / agent.train_every)


def _shapes_of(settings: Settings, source: Policy | None) -> _Shapes:
    groups = [group for group in COMPONENTS[:4] if group != "agent" or not settings.learns]
    key = json.dumps(
        [[settings.config.get(group) for group in groups], source and repr(source.abstractions())], default=str
    )
    if key not in _shapes:
        with contextlib.closing(make_environment(settings, source)) as env:
            _shapes[key] = _Shapes(env.views, env.actions)
    return _shapes[key]


_networks: dict[str, tuple[int, int, int]] = {}


def _measure_network(settings: Settings, view: View, actions: int) -> tuple[int, int, int]:
    """Its parameters, the arithmetic in one state's forward pass, and the parts of its values."""
    import torch

    from tlcrl.runs.policy import new_network

    heads = settings.options.heads
    key = repr((settings.config["network"], view, actions, heads))
    if key not in _networks:
        with torch.random.fork_rng(devices=[]):
            network = new_network(settings.network, view, actions, heads)
        shape = tuple(network.forward(torch.zeros(2, view.frames, *view.shape)).sum(2).shape)
        if shape != (2, heads, actions):
            raise UserError(f"network: gave values of shape {shape} for a batch of 2, not [batch, heads, actions]")
        parameters = sum(parameter.numel() for parameter in network.parameters())
        _networks[key] = (
            parameters,
            2 * (parameters + _CONVOLUTION_WORK * math.prod(view.shape) * view.sparse),
            network.parts,
        )
    return _networks[key]
