"""Builds a job's environment and agent from its settings. torch and SUMO are imported only where needed."""

import copy
import inspect
import logging
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from tlcrl.config.settings import LEARNER_GROUPS, LEARNER_KEYS, Config, Settings, build
from tlcrl.errors import UserError
from tlcrl.interface import Agent, Controller, Environment, Learner, Task
from tlcrl.runs.seeds import seed_libraries, stream
from tlcrl.runs.trainee import Player, Rule, Trainee

if TYPE_CHECKING:
    import torch

_log = logging.getLogger(__name__)
_CONTRACT = ("policy", "start", "explore", "learn", "state", "restore")


class Source(Protocol):
    """A stored policy that is reused."""

    def abstractions(self) -> list[Any]: ...
    def as_source(self, env: Task, device: torch.device) -> Any: ...


def make_environment(settings: Settings, source: Source | None = None, *, to_train: bool = False) -> Environment:
    """It serves the agent's abstraction first, then those of `source` and its sources.

    Only `to_train` does it heed `agent.own_reward`. Otherwise its steps' rewards add up to the return that it measures.
    """
    if settings.reward is None:
        return settings.env.environment(settings.options.traffic_seed)
    from tlcrl.traffic.environment import TrafficEnvironment

    abstractions = [settings.abstraction, *(source.abstractions() if source else ())] if settings.learns else []
    own_reward = to_train and getattr(settings.agent, "own_reward", False)
    options: dict[str, Any] = {"sensors": settings.sensors, "own_reward": own_reward}
    if settings.env.networks() == (settings.env,):
        return TrafficEnvironment(settings.env, abstractions, settings.reward, settings.agent, **options)
    from tlcrl.traffic.tour import Tour

    if "network" in settings.config and build("network", settings.config["network"]).takes_layout:
        raise UserError(
            f"network={settings.config['network']['name']} is built for one layout, so it needs one network"
        )

    def on_network(scenario: Any, least: Any = None) -> TrafficEnvironment:
        own_abstractions, reward = copy.deepcopy((abstractions, settings.reward))  # they may keep state
        return TrafficEnvironment(scenario, own_abstractions, reward, settings.agent, least, **options)

    return Tour(settings.env, on_network, pads=settings.learns)


def make_agent(settings: Settings, env: Task, source: Source | None = None) -> Trainee:
    options = settings.options
    if not settings.learns:
        seed_libraries(stream(options.seed, "weights"))
        return Trainee(Rule(settings.agent), {})
    import torch

    torch.set_num_threads(options.threads)
    return build_learner(settings.config, env, choose_device(options.device), source)


def build_learner(config: Config, env: Task, device: torch.device, source: Source | None) -> Trainee:
    """Calls `build` of the config's agent with those parts that it names. Seeds the libraries' generators for that."""
    streams: dict[str, np.random.Generator] = {}
    offered = {key: config[key] for key in LEARNER_KEYS if key in config}
    offered |= {group: build(group, config[group]) for group in LEARNER_GROUPS if group in config}
    offered |= {"env": env, "device": device, "source": source and source.as_source(env, device)}
    offered["stream"] = lambda name: streams.setdefault(name, stream(config["seed"], name))
    seed_libraries(stream(config["seed"], "weights"))
    agent = build("agent", copy.deepcopy(config["agent"]))
    return Trainee(_checked(agent.build(**_named_by(agent.build, offered))), streams)


def baseline_controller(rule: Agent, env: Task, rng: np.random.Generator) -> Controller:
    return Player(Rule(rule), env, rng)


def choose_device(name: str) -> torch.device:
    import torch

    fault = None if name == "cpu" else _gpu_fault()
    if fault and name == "cuda":
        raise UserError(f"device=cuda: {fault}. Use device=cpu or device=auto.")
    if fault and torch.cuda.is_available():
        _log.warning("Training on the CPU, as %s.", fault)
    if name == "cpu" or fault:
        return torch.device("cpu")
    # Otherwise a GPU adds in any order, so that no run repeats, and its convolutions keep only ten bits.
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    torch.use_deterministic_algorithms(True, warn_only=True)
    torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
    torch.backends.cudnn.conv.fp32_precision = "ieee"  # type: ignore[attr-defined]
    return torch.device("cuda")


def _gpu_fault() -> str | None:
    """torch calls a GPU available even if it was built without kernels for that generation, so one is tried."""
    import torch

    if not torch.cuda.is_available():
        return "torch finds no GPU here"
    try:
        torch.ones(1, device="cuda").add(1).item()
    except RuntimeError as error:
        return f"torch {torch.__version__} cannot run on this GPU ({str(error).splitlines()[0]})"
    return None


def _named_by(function: Any, offered: Mapping[str, Any]) -> dict[str, Any]:
    parameters = inspect.signature(function).parameters
    if unknown := [name for name, it in parameters.items() if name not in offered and it.default is it.empty]:
        known = ", ".join(("env", "device", "stream", *LEARNER_GROUPS, *LEARNER_KEYS))
        raise UserError(f"agent: its build asks for {', '.join(unknown)}, but can only be given {known}")
    return {name: offered[name] for name in parameters if name in offered}


def _checked(learner: Any) -> Learner:
    if learner is None:
        raise UserError("agent: its build should return the learner, which may be `self`")
    if missing := [name for name in _CONTRACT if not hasattr(learner, name)]:
        raise UserError(f"agent: {type(learner).__name__} has no {', '.join(missing)}, which every learner needs")
    if not hasattr(learner.policy, "load_state_dict"):
        raise UserError("agent: its policy should have state_dict and load_state_dict, as an nn.Module does")
    return learner
