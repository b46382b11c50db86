"""A learner's trained policy with all that is needed to play or reuse it, as kept in policy.pt."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from tlcrl.config.settings import Config, build
from tlcrl.errors import UserError
from tlcrl.interface import PRETRAINED, Controller, Layout, Learner, Task, View
from tlcrl.runs import fit
from tlcrl.runs.assembly import build_learner, choose_device
from tlcrl.runs.packing import unpack
from tlcrl.runs.provenance import SHIPPED
from tlcrl.runs.seeds import library_streams, restore_library_streams
from tlcrl.runs.trainee import Player
from tlcrl.store import archive
from tlcrl.store.folder import RunFolder
from tlcrl.store.progress import finishes

if TYPE_CHECKING:
    import torch

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Spaces:
    """A Task with no simulation behind it."""

    views: Sequence[View]
    actions: Sequence[Sequence[str]]
    layout: Layout
    roads: Any = None

    @classmethod
    def of(cls, env: Task, views: Sequence[View] = ()) -> Spaces:
        return cls(views or env.views, env.actions, env.layout, getattr(env, "roads", None))


@dataclass(frozen=True)
class Policy:
    """`content` has the run's config and origin, the signals and features that it was trained on, and the weights."""

    content: dict[str, Any]

    @classmethod
    def of(cls, weights: dict[str, Any], config: Config, origin: Config, env: Task, source: Policy | None) -> Policy:
        trained_on = fit.trained_on(config, env)
        return cls(
            {"config": config, "origin": origin, **trained_on, "weights": weights, "source": source and source.content}
        )

    @classmethod
    def load(cls, path: Path | str, step: int | None = None) -> Policy:
        """From a policy file, from "pretrained", or from a run folder: its final policy, or the one kept at `step`."""
        content = archive.load(policy_path(path, step))
        if "origin" not in content:
            raise UserError(f"{path} is not a policy. Name a run folder, its policy.pt or a file in its policies/.")
        return cls(content)

    def save(self, path: Path) -> None:
        archive.save(path, self.content)

    @property
    def config(self) -> Config:
        return self.content["config"]

    @cached_property
    def source(self) -> Policy | None:
        return self.content["source"] and Policy(self.content["source"])

    def abstractions(self) -> list[Any]:
        """Its own, then its sources'."""
        own = [build("abstraction", self.config["abstraction"])] if "abstraction" in self.config else []
        return own + (self.source.abstractions() if self.source else [])

    def check_fit(self, env: Task, scenario: Config) -> None:
        """Raise UserError unless it can act in `env`, which serves its abstractions. `scenario` is the `env` group."""
        if fault := fit.other_features(self.content, self.config):
            raise UserError(fault)
        model = build("network", self.config["network"]).target if "network" in self.config else None
        if not getattr(model or build("agent", self.config["agent"]), "fits_any_junction", False):
            if fault := fit.other_junctions(self.content, env):
                raise UserError(f"{fault}. Only a policy on abstraction=movement fits any junction.")
        elif changes := fit.changed_stages(self.content, env):
            _log.warning("The policy plays on other stages than it was trained on: %s.", changes)
        if env.views[0].sparse and scenario.get("cell") != self.config["env"].get("cell"):
            raise UserError(f"it was trained with env.cell={self.config['env']['cell']:g}, not {scenario['cell']:g}")
        if self.source:
            self.source.check_fit(Spaces.of(env, env.views[1:]), scenario)

    def learner(self, env: Task, device: torch.device) -> Learner:
        """Built afresh, and given the stored weights."""
        chance = library_streams()  # building seeds them, and they may be the caller's own
        learner = build_learner(self.config, env, device, self.source).learner
        restore_library_streams(chance)
        try:
            learner.policy.load_state_dict(unpack(self.content["weights"]))
        except RuntimeError as error:
            raise UserError(f"the stored weights do not fit the network that is built here: {error}") from None
        return learner

    def as_source(self, env: Task, device: torch.device) -> Any:
        """`env` serves the abstraction of the agent that reuses it, and then its own."""
        return self.learner(Spaces.of(env, env.views[1:]), device).policy

    def controllers(self, env: Task, scenario: Config) -> Callable[[np.random.Generator], Controller]:
        """Checks that it fits. The result gives a controller for an episode in `env`."""
        self.check_fit(env, scenario)
        return partial(Player, self.learner(env, choose_device("cpu")), env)

    def attach(self, api: Any, signals: Sequence[str] | None = None, seed: int = 0) -> Any:
        """Take over signals in your own running simulation. Call `step()` on the result after each simulation step."""
        from tlcrl.runs.attachment import Attachment

        def controller(*spaces: Any) -> Controller:
            try:
                return self.controllers(Spaces(*spaces), self.config["env"])(np.random.default_rng(seed))
            except UserError as error:
                raise UserError(f"The policy does not fit this network: {error}") from None

        readers = self.abstractions(), build("agent", self.config["agent"])
        sensors = build("sensors", self.config["sensors"]) if "sensors" in self.config else None
        return Attachment(api, self.config["env"], signals, *readers, controller, sensors, seed)


def policy_path(path: Path | str, step: int | None = None) -> Path:
    if path == PRETRAINED:
        return SHIPPED
    if not (path := Path(path)).exists():
        raise UserError(f"{path} does not exist")
    if path.is_file():
        return path
    folder = RunFolder(path)
    if not folder.record()["learns"]:
        raise UserError(f"{path} is a run of a controller that does not learn, so it has no policy")
    if folder.policy_file(step).exists() or (step is None and finishes(folder.status())):
        return folder.policy_file(step)
    kept = ", ".join(map(str, folder.kept_steps())) or "none"
    missing = "final policy, as it has not finished" if step is None else f"policies/{step}.pt"
    raise UserError(f"{path} has no {missing}. Steps kept in its policies/ (by policy_every=N): {kept}")
