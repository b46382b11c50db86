"""A trained Q-function with all that is needed to play or reuse it, as kept in policy.pt."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch

from tlcrl.agents.dqn.qfunction import FrameStacks, QFunction, Vote
from tlcrl.agents.networks.layers import Autograd, Layer
from tlcrl.config.settings import Config, Settings, build
from tlcrl.errors import UserError
from tlcrl.interface import Controller, View
from tlcrl.store import archive
from tlcrl.store.folder import RunFolder
from tlcrl.store.progress import finishes

CPU = torch.device("cpu")


def choose_device(name: str) -> torch.device:
    if name == "cuda" and not torch.cuda.is_available():
        raise UserError("device=cuda: torch finds no GPU here. Use device=cpu or device=auto.")
    return torch.device("cuda") if name != "cpu" and torch.cuda.is_available() else CPU


def new_network(factory: Any, view: View, actions: int, heads: int) -> Layer:
    network = factory(shape=(view.frames, *view.shape), actions=actions, heads=heads)
    return network if isinstance(network, Layer) else Autograd(network)


def new_q_function(
    settings: Settings, views: Sequence[View], actions: int, source: Policy | None, device: torch.device, seed: int
) -> QFunction:
    """Seeds torch, whose stream goes on to serve noisy layers."""
    heads, reused, scale = settings.options.heads, None, 1.0
    if source:
        reused = source.q_function(views[1:], actions, device)
        scale = settings.agent.reward_scale / source.config["agent"]["reward_scale"]
    torch.manual_seed(seed)
    network = new_network(settings.network, views[0], actions, heads).to(device)
    prior = new_network(settings.network, views[0], actions, heads).to(device) if settings.options.prior else None
    if source:
        getattr(getattr(network, "module", network), "silence", lambda: None)()
    return QFunction(network, heads, prior, settings.agent.prior_scale, reused, scale)


@dataclass(frozen=True)
class Policy:
    """`content` has the run's config and origin, the shape and actions that it was trained on, and the weights."""

    content: dict[str, Any]

    @classmethod
    def of(cls, q: QFunction, config: Config, origin: Config, env: Any, source: Policy | None) -> Policy:
        return cls(
            {
                "config": config,
                "origin": origin,
                "shape": list(env.views[0].shape),
                "actions": [list(actions) for actions in env.actions],
                "network": q.network.state_dict(),
                "prior": q.prior and q.prior.state_dict(),
                "source": source and source.content,
                "source_scale": q.source_scale,
            }
        )

    @classmethod
    def load(cls, path: Path | str, step: int | None = None) -> Policy:
        """From a policy file, or from a run folder: its final policy, or the one kept at `step`."""
        content = archive.load(policy_path(Path(path), step))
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

    def check_fit(self, views: Sequence[View], actions: Sequence[Sequence[str]], env: Config) -> None:
        """Raise UserError unless it can act on these views and actions. `env` is the scenario's config."""
        factory = build("network", self.config["network"])
        if not getattr(factory.args[0], "fits_any_junction", False):
            if [list(choices) for choices in actions] != self.content["actions"]:
                raise UserError(
                    f"it was trained on other actions, {_sample(self.content['actions'])}, than these, "
                    f"{_sample(actions)}. Only a policy on abstraction=movement fits any junction."
                )
            if list(views[0].shape) != self.content["shape"]:
                raise UserError(
                    f"it was trained on frames of shape {self.content['shape']}, not {list(views[0].shape)}"
                )
        if views[0].sparse and env.get("cell") != self.config["env"].get("cell"):
            raise UserError(f"it was trained with env.cell={self.config['env']['cell']:g}, not {env['cell']:g}")
        if self.source:
            self.source.check_fit(views[1:] or views, actions, env)

    def q_function(self, views: Sequence[View], actions: int, device: torch.device = CPU) -> QFunction:
        factory, heads = build("network", self.config["network"]), self.config["heads"]

        def loaded(weights: Any) -> Any:
            with torch.random.fork_rng(devices=[]):
                network = new_network(factory, views[0], actions, heads)
            network.load_state_dict(weights)
            return network.to(device)

        network, prior = (self.content[name] and loaded(self.content[name]) for name in ("network", "prior"))
        source = self.source.q_function(views[1:] or views, actions, device) if self.source else None
        return QFunction(
            network, heads, prior, self.config["agent"]["prior_scale"], source, self.content["source_scale"]
        )

    def attach(self, api: Any, signals: Sequence[str] | None = None, seed: int = 0) -> Any:
        """Take over signals in your own running simulation. Call `step()` on the result after each simulation step."""
        from tlcrl.runs.attachment import Attachment

        return Attachment(self, api, signals, seed)


def greedy(q: QFunction, views: Sequence[View], rng: np.random.Generator) -> Controller:
    return Vote(q, FrameStacks(views, CPU), rng)


def policy_path(path: Path, step: int | None = None) -> Path:
    if not path.exists():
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


def _sample(actions: Sequence[Sequence[str]]) -> str:
    return "/".join(actions[0]) + (f" and {len(actions) - 1} more signals" if len(actions) > 1 else "")
