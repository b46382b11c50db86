"""Configs and settings from command-line style overrides."""

import copy
import difflib
import functools
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, Self, cast

import hydra
import yaml
from hydra.core.config_loader import ConfigLoader
from hydra.core.global_hydra import GlobalHydra
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException

from tlcrl.config import names
from tlcrl.config.hydra_setup import OUR_CONFIGS, explained, readable_configs
from tlcrl.config.overrides import bare, read_overrides, single_values
from tlcrl.config.settings import COMPONENTS, Config, Settings, flatten, resolve
from tlcrl.errors import UserError

_NETWORK_KEYS = {"env.sumocfg", "env.net_file"}
_OF_ONE_NETWORK = (
    "sumocfg",
    "net_file",
    "route_files",
    "additional_files",
    "extra_files",
    "eval_route_files",
    "program",
    "signals",
    "begin",
    "end",
)


def compose(*overrides: str, config_dir: Path | str | None = None) -> Settings:
    """For example `compose("agent=bdqn", "heads=4")`. `config_dir` holds config groups of the user's own."""
    config, absent = Composer(config_dir).fill(single_values(read_overrides(overrides)))
    if absent:
        raise UserError("\n".join(no_such_key(key, config) for key in absent))
    return resolve(config)


def without_foreign_keys(jobs: Sequence[Sequence[str]], config_dir: Path | None = None) -> list[tuple[str, ...]]:
    """In a sweep, a key that only some jobs have is for those alone. Jobs that then come out alike are merged."""
    composer = Composer(config_dir)
    absent = [set(composer.fill(single_values(read_overrides(job)))[1]) for job in jobs]
    unknown = set.intersection(*absent)  # these stay, for `compose` to explain
    kept = (
        tuple(override for override in job if override.partition("=")[0] not in keys - unknown)
        for job, keys in zip(jobs, absent, strict=True)
    )
    return list(dict.fromkeys(kept))


def override_stored(config: Config, overrides: Sequence[str], config_dir: Path | None = None) -> Config:
    """A stored run's config after overrides of `env` and `sensors`. Naming a preset starts that group afresh."""
    values = single_values(read_overrides(overrides))
    of_sensors = {key: values.pop(key) for key in list(values) if bare(key).partition(".")[0] == "sensors"}
    config = config | {"env": _env_after(config["env"], values, config_dir)}
    if of_sensors:
        if "sensors" in of_sensors or "sensors" not in config:
            chosen = {"sensors": of_sensors.pop("sensors", "perfect")}
            config["sensors"] = Composer(config_dir).fill(chosen)[0]["sensors"]
        config["sensors"] = _assigned({"sensors": copy.deepcopy(config["sensors"])}, of_sensors)["sensors"]
    return config


def brought_env_keys(agent: str, config_dir: Path | None = None) -> Config:
    """The keys of `env` that an agent's preset sets, whatever the scenario."""
    brings = Composer(config_dir)._template({"agent": agent}).get("brings", {})
    return {key.removeprefix("env."): value for key, value in brings.items() if key.startswith("env.")}


def _assigned(config: Config, values: Mapping[str, Any]) -> Config:
    if absent := [key for key, value in values.items() if not assign(config, key, value)]:
        raise UserError("\n".join(no_such_key(key, config) for key in absent))
    return config


def _env_after(env: Config, values: dict[str, Any], config_dir: Path | None) -> Config:
    if _NETWORK_KEYS & values.keys() and "sumocfg" not in env:
        values.setdefault("env", "sumo")
    config, moves = {"env": copy.deepcopy(env)}, bool(_NETWORK_KEYS & values.keys())
    if "env" in values:
        preset = Composer(config_dir).fill({"env": values.pop("env")})[0]["env"]
        # Generated towns stand in for real networks, so a run takes its signal timing from the one to the other.
        if {env["name"], preset["name"]} in ({"towns"}, {"towns", "sumo"}):
            shared = yaml.safe_load((OUR_CONFIGS / "env" / "_traffic.yaml").read_bytes())
            preset, moves = preset | {key: value for key, value in config["env"].items() if key in shared}, True
        config["env"] = preset
    if moves:  # what belonged to the old network does not carry over
        config["env"] |= {key: None for key in _OF_ONE_NETWORK if key in config["env"]}
        for by_signal in (
            value for key, value in config["env"].items() if isinstance(value, dict) and key != "priority"
        ):
            for signal in by_signal.keys() - {"default"}:
                del by_signal[signal]
    if "env.decision_interval" in values:
        config["env"].pop("eval_decision_interval", None)
    if "env.route_files" in values and "eval_route_files" in config["env"]:  # or they would go unplayed
        config["env"]["eval_route_files"] = None
    for key in values:  # a run may be older than the key
        if bare(key).removeprefix("env.") in _keys_of(config["env"]):
            config["env"].setdefault(bare(key).removeprefix("env."), None)
    return _assigned(config, values)["env"]


def _keys_of(block: Config) -> Collection[str]:
    return (
        getattr(names.find(block["_target_"]), "__dataclass_fields__", ()) if block["_target_"] in names.PLACES else ()
    )


def _brought(brings: Mapping[str, Any], values: Mapping[str, Any]) -> dict[str, Any]:
    """An entry such as `source=pretrained` holds further keys, which apply if that was typed."""
    typed = [f"{key}={value}" for key, value in values.items()]
    always = {key: value for key, value in brings.items() if "=" not in key}
    brought = always | {key: value for choice in typed for key, value in brings.get(choice, {}).items()}
    if "env.decision_interval" in values:  # whoever names one interval means it throughout
        brought.pop("env.eval_decision_interval", None)
    return brought


class Composer:
    """Hydra needs a tenth of a second for a config, so it composes each choice of groups once for a whole sweep."""

    def __init__(self, config_dir: Path | str | None = None) -> None:
        folder = readable_configs(config_dir) if config_dir else None
        files = {
            file: file.relative_to(root)
            for root in filter(None, (OUR_CONFIGS, folder))
            for file in root.rglob("*.yaml")
        }
        self._groups: dict[str, list[str]] = {}
        for name in sorted(set(files.values())):
            self._groups.setdefault(name.parent.as_posix(), []).append(name.stem)
        edition = hash(tuple((file, file.stat().st_mtime_ns) for file in files))
        self._compose: Callable[[tuple[str, ...]], DictConfig] = functools.partial(_compose_apart, folder, edition)
        self._templates: dict[tuple[str, ...], Config] = {}

    @classmethod
    def within(cls, config: DictConfig, loader: ConfigLoader) -> Self:
        """For a sweeper: it composes as the Hydra application that is running does."""
        own = [source.path for source in config.hydra.runtime.config_sources if source.provider == "command-line"]
        composer, name = cls(*own), config.hydra.job.config_name
        launcher = f"hydra/launcher={config.hydra.runtime.choices['hydra/launcher']}"
        composer._compose = lambda choices: loader.load_configuration(name, [launcher, *choices], RunMode.RUN)
        return composer

    def options(self, key: str) -> list[str]:
        """The configs to choose from; none if `key` is not a group."""
        return [name for name in self._groups.get(bare(key).partition("@")[0], []) if not name.startswith("_")]

    def fill(self, values: Mapping[str, Any]) -> tuple[Config, list[str]]:
        """A job's plain config, and the keys among `values` that it does not have."""
        template = self._template(values)
        if _NETWORK_KEYS & values.keys() and "env" not in values and "sumocfg" not in template["env"]:
            values = {**values, "env": "sumo"}
            template = self._template(values)
        # Hydra lets the scenario's preset win over the agent's, except in what the agent's lists under `brings`.
        typed = set(map(bare, values))
        if brought := {
            key: value for key, value in _brought(template.get("brings", {}), values).items() if key not in typed
        }:
            values = {**brought, **values}
            template = self._template(values)
        config = copy.deepcopy({key: value for key, value in template.items() if key != "brings"})
        absent = [key for key, value in values.items() if not self.options(key) and not assign(config, key, value)]
        absent = [key for key in absent if key not in brought]
        if "${" in repr(config) or "???" in repr(config):
            config = plain(OmegaConf.create(config))
        return config, absent

    def _template(self, values: Mapping[str, Any]) -> Config:
        choices, mistakes = [], []
        for key, value in values.items():
            if not (options := self.options(key)):
                continue
            if (value is not None or bare(key) in COMPONENTS) and str(value) not in options:
                mistakes.append(f"{key}={value}: should be one of {', '.join(options)}")
            elif value is None:
                choices.append(f"~{bare(key)}")
            else:  # our groups are all in the defaults list already, so they take no `+`
                choices.append(f"{bare(key) if (OUR_CONFIGS / bare(key)).is_dir() else key}={_quoted(value)}")
        if mistakes:
            raise UserError("\n".join(mistakes))
        if (chosen := tuple(sorted(choices))) not in self._templates:
            try:
                template = cast(Config, OmegaConf.to_container(self._compose(chosen)))
            except (HydraException, yaml.YAMLError, ValueError) as error:
                raise explained(error) from error
            if "experiment" in template:
                raise UserError("experiment: its file should begin with the line `# @package _global_`")
            self._templates[chosen] = {key: value for key, value in template.items() if key != "hydra"}
        return self._templates[chosen]


def assign(config: Config, key: str, value: Any) -> bool:
    """Apply one override as Hydra would. False if the key is not there, and has no `+` to add it."""
    *parents, leaf = bare(key).split(".")
    adds = key.startswith("+")
    node: Any = config
    for parent in parents:
        node = node.setdefault(parent, {}) if adds else node.get(parent)
        if not isinstance(node, dict):
            return False
    if leaf not in node and not adds:
        return False
    if key.startswith("~"):
        del node[leaf]
    elif isinstance(node.get(leaf), dict):
        if not isinstance(value, dict):
            raise UserError(f"{key}={value}: set one of its keys instead: {', '.join(flatten(node[leaf], f'{key}.'))}")
        node[leaf].update(value)
    else:
        node[leaf] = copy.deepcopy(value)
    return True


def plain(node: Any) -> Config:
    """An OmegaConf node as dictionaries, with its interpolations resolved."""
    try:
        return cast(Config, OmegaConf.to_container(node, resolve=True, throw_on_missing=True))
    except MissingMandatoryValue as error:
        raise UserError(f"{error.full_key}: must be set") from error
    except OmegaConfBaseException as error:
        raise UserError(f"{error.full_key}: {str(error).splitlines()[0]}") from error


def no_such_key(key: str, config: Config) -> str:
    """Say what `config` has in place of `key`."""
    known = [name for name in flatten(config) if not name.endswith(("._target_", ".name"))]
    parent, _, leaf = bare(key).rpartition(".")
    siblings = [name.rpartition(".")[2] for name in known if name.rpartition(".")[0] == parent]
    close = [name for name in known if name.endswith(f".{leaf}")] or difflib.get_close_matches(key, known, 2, 0.8)
    hint = f" Did you mean {' or '.join(close)}?" if close else ""
    return f"{key}: no such key.{hint} {parent or 'The top level'} has {', '.join(siblings) or 'no keys'}."


@functools.cache
def _compose_apart(folder: Path | None, _edition: int, choices: tuple[str, ...]) -> DictConfig:
    """Hydra has one global state, which may belong to a Hydra application of the caller's own."""
    search_path = [f"hydra.searchpath=[{_quoted(f'file://{folder}')}]"] if folder else []
    state = GlobalHydra.instance()
    callers, state.hydra = state.hydra, None
    try:
        with hydra.initialize_config_module("tlcrl.conf", version_base="1.3"):
            return hydra.compose("config", [*choices, *search_path])
    finally:
        GlobalHydra.instance().hydra = callers


def _quoted(value: object) -> str:
    return "'{}'".format(str(value).replace("'", r"\'"))
