"""Turns a composed config into checked, typed settings. Nothing past this point knows of Hydra."""

import copy
import functools
import inspect
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import Annotated, Any, Literal

import yaml
from pydantic import Field, ValidationError

from tlcrl.config import names
from tlcrl.config.schema import Count, Positive, Whole, checked
from tlcrl.errors import UserError

Config = dict[str, Any]
# A learner is handed those of these groups and top-level keys that its `build` names.
LEARNER_GROUPS = ("network", "exploration", "loss", "optimiser")
LEARNER_KEYS = ("heads", "prior", "source", "compile_after")
COMPONENTS = ("env", "agent", "abstraction", "reward", "sensors", *LEARNER_GROUPS)
_FOR_EVERY_LEARNER = ("policy_every", "abstraction")
_TRAFFIC_ONLY = ("abstraction", "reward", "sensors")


@checked
class Evaluation:
    every: Whole
    episodes: Count


@checked
class Wandb:
    mode: Literal["auto", "online", "offline", "disabled"]
    project: str
    entity: str | None

    def __post_init__(self) -> None:
        if not re.fullmatch(r"([^/\\#?%:]+/)?[^/\\#?%:]{1,128}", self.project):
            raise ValueError(f"wandb.project={self.project}: should be PROJECT or ENTITY/PROJECT, without \\ # ? % :")
        if self.entity and self.project.rpartition("/")[0] not in ("", self.entity):
            raise ValueError(f"wandb.project={self.project}: names another entity than wandb.entity={self.entity}")


@checked
class Options:
    """The top-level keys. Those with a default are absent for agents that have no use for them."""

    seed: Whole
    traffic_seed: Whole
    episodes: Whole | None
    steps: Whole | None
    eval: Evaluation
    out: Path
    device: Literal["auto", "cpu", "cuda"]
    threads: Count
    checkpoint_every: Positive
    restart: bool
    on_change: Literal["stop", "accept", "restart"]
    study: str | None
    wandb: Wandb
    workers: Count = 1
    heads: Count = 1
    prior: bool = False
    source: Annotated[Literal["pretrained"] | Path | None, Field(union_mode="left_to_right")] = None
    policy_every: Count | None = None
    compile_after: Whole | None = None

    @property
    def cores(self) -> int:
        """That one job keeps busy."""
        return max(self.threads, self.workers)


@dataclass(frozen=True)
class Settings:
    """One job. A component is None where the agent or the environment has no use for it."""

    config: Config  # plain values, as kept in config.yaml; `resolve(config)` gives these settings again
    ignored: tuple[str, ...]  # the keys and groups that were dropped
    options: Options
    env: Any
    agent: Any
    abstraction: Any = None
    reward: Any = None
    sensors: Any = None  # also for runs that were stored before there was a choice

    @property
    def learns(self) -> bool:
        return hasattr(self.agent, "build")


@dataclass(frozen=True)
class NetworkFactory:
    """A network's class and keys. It also takes the shapes, which only the environment knows."""

    target: Callable[..., Any]
    keys: Config

    @property
    def takes_layout(self) -> bool:
        return "layout" in inspect.signature(self.target).parameters

    def __call__(self, *, shape: tuple[int, ...], actions: int, heads: int, layout: Any = None) -> Any:
        shapes = {"shape": shape, "actions": actions, "heads": heads} | (
            {"layout": layout} if self.takes_layout else {}
        )
        return construct("network.", self.target, self.keys | shapes)


def resolve(composed: Mapping[str, Any]) -> Settings:
    """Check a plain, interpolated config and build its components. One error lists every mistake."""
    config = copy.deepcopy(dict(composed))
    budget = config.pop("budget", {})
    if config["episodes"] is None and config["steps"] is None:
        config.update(budget)
    ignored = tuple(_drop_ignored(config))

    mistakes: list[str] = []

    def attempt(make: Callable[..., Any], *args: Any, **keys: Any) -> Any:
        try:
            return make(*args, **keys)
        except UserError as error:
            mistakes.append(str(error))

    top_level = {key: value for key, value in config.items() if key not in COMPONENTS}
    options = attempt(construct, "", Options, top_level)
    components = {group: attempt(build, group, config[group]) for group in COMPONENTS if group in config}
    if config["episodes"] is None and config["steps"] is None:
        mistakes.append("episodes, steps: set at least one")
    if options and options.workers > 1 and components["env"] and not getattr(components["env"], "is_traffic", False):
        mistakes.append(f"workers={options.workers}: env={config['env']['name']} has no simulator to run several of")
    if mistakes:
        raise UserError("\n".join(mistakes))

    # Jobs may start in another directory, and `heads=4.0` or `prior=yes` must not name a new run.
    for key in top_level.keys() - {"eval", "wandb"}:
        config[key] = _plain(getattr(options, key))
    for group, component in components.items():
        config[group].setdefault("name", config[group]["_target_"].rpartition(".")[2].lower())
        config[group]["_target_"] = names.stable_name(config[group]["_target_"])
        if hasattr(component, "__pydantic_fields__"):
            config[group].update({key: _plain(getattr(component, key)) for key in arguments(config[group])})
    options = construct("", Options, {key: config[key] for key in top_level})
    kept = {group: part for group, part in components.items() if group not in LEARNER_GROUPS}
    return Settings(config=config, ignored=ignored, options=options, **kept)


def build(group: str, block: Mapping[str, Any]) -> Any:
    """Make the component that a config block describes."""
    target = _target(group, block)
    if group == "network":
        return NetworkFactory(target, arguments(block))
    if group == "optimiser":
        return lambda params, lr: construct("optimiser.", functools.partial(target, params, lr), arguments(block))
    return construct(f"{group}.", target, arguments(block))


def arguments(block: Mapping[str, Any]) -> Config:
    return {key: value for key, value in block.items() if key not in ("name", "_target_")}


def construct(prefix: str, target: Callable[..., Any], keys: Config) -> Any:
    """Call `target`, and word its complaints in terms of config keys."""
    try:
        return target(**keys)
    except ValidationError as error:
        raise UserError("\n".join(_explain(prefix, detail) for detail in error.errors())) from None
    except (TypeError, ValueError) as error:
        raise UserError(f"{prefix.rstrip('.')}: {error}") from error


def flatten(config: Mapping[str, Any], prefix: str = "") -> Config:
    """`{"env": {"box": 50}}` becomes `{"env.box": 50}`."""
    flat: Config = {}
    for key, value in config.items():
        flat.update(flatten(value, f"{prefix}{key}.") if isinstance(value, Mapping) else {f"{prefix}{key}": value})
    return flat


def _target(group: str, block: Mapping[str, Any]) -> Any:
    if "_target_" not in block:
        raise UserError(f"{group}: this config has no _target_, so it cannot be chosen by itself")
    try:
        return names.find(block["_target_"])
    except (ImportError, AttributeError, ValueError) as error:
        hint = ". If it is your own, name its folder with --config-dir" if isinstance(error, ImportError) else ""
        raise UserError(f"{group}._target_={block['_target_']}: cannot be imported ({error}){hint}") from error


def _drop_ignored(config: Config) -> Iterator[str]:
    agent = _target("agent", config["agent"])
    if not hasattr(agent, "build") and (hasattr(agent, "learn") or not hasattr(agent, "start")):
        raise UserError(f"agent._target_={config['agent']['_target_']}: a learner needs build, and a rule needs start")
    named = [*inspect.signature(agent.build).parameters, *_FOR_EVERY_LEARNER] if hasattr(agent, "build") else []
    unused = [key for key in (*LEARNER_KEYS, *_FOR_EVERY_LEARNER, *LEARNER_GROUPS) if key not in named]
    accepted = inspect.signature(agent).parameters
    for key in _keys_of_every_agent():
        if key in config["agent"] and key not in accepted:
            del config["agent"][key]
            yield f"agent.{key}"
    if not getattr(_target("env", config["env"]), "is_traffic", False):
        unused += _TRAFFIC_ONLY
    for key in unused:
        if key in config:
            del config[key]
            yield key


@functools.cache
def _keys_of_every_agent() -> tuple[str, ...]:
    """Every job has these, so that one sweep can set them for some of its agents."""
    return tuple(yaml.safe_load(resources.files("tlcrl.conf").joinpath("learner.yaml").read_text())["agent"])


def _explain(prefix: str, detail: Mapping[str, Any]) -> str:
    reason = detail["msg"].removeprefix("Value error, ").removeprefix("Input ")
    if not detail["loc"]:  # a check across keys, which names them itself
        return reason
    key = prefix + ".".join(map(str, detail["loc"]))
    if detail["type"].startswith("missing"):
        return f"{key}: must be set"
    if detail["type"] == "unexpected_keyword_argument":
        return f"{key}: no such key"
    if detail["type"].startswith("bool"):
        reason = "should be true or false"
    return f"{key}={detail['input']}: {reason}"


def _plain(value: Any) -> Any:
    if isinstance(value, Path):
        return str(value.expanduser().resolve())
    if isinstance(value, tuple | list):
        return [_plain(item) for item in value]
    return value
