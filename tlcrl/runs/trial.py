"""A controller together with the traffic that it is tested on. It is plain data, so any process can play it."""

import contextlib
import copy
import functools
import json
import math
import multiprocessing
import os
import shutil
import signal
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, cast

from tlcrl.config.identity import input_digests
from tlcrl.config.settings import Settings, resolve
from tlcrl.errors import DamagedError, UserError
from tlcrl.interface import Controller, Environment
from tlcrl.machine import usable_cores
from tlcrl.runs.assembly import baseline_controller, make_environment
from tlcrl.runs.identity import stored_config, with_kept_inputs
from tlcrl.runs.seeds import stream
from tlcrl.store.folder import RunFolder
from tlcrl.traffic.scenarios.base import Supervision

_OF_THE_NETWORK = ("signals", "program")


@dataclass(frozen=True)
class Stand:
    """A trial that is ready to be played."""

    env: Environment
    controller: Callable[[int], Controller]  # for the episode with a traffic seed
    step: int | None  # how long the policy was trained


@dataclass(frozen=True)
class Trial:
    """A stored run under `overrides`, or else the agent that these name."""

    overrides: tuple[str, ...] = ()
    run: Path | None = None
    policy: int | None = None
    config_dir: Path | None = None
    host: Trial | None = None  # whose scenario is played in place of this one's

    def settings(self) -> Settings:
        own = _stored(RunFolder(self.run), self.overrides, self.config_dir) if self.run else self._composed()
        return self._as_guest(own, self.host) if self.host else own

    def beside(self, agent: str) -> Trial:
        """A rule on the same traffic, with the same signal timing and sensors."""
        return Trial((f"agent={agent}",), config_dir=self.config_dir, host=self)

    def set_up(self, settings: Settings | None = None) -> Stand:
        """`settings` may be this trial's own with another scenario."""
        settings = settings or self.settings()
        rng = functools.partial(stream, settings.options.seed, "evaluation")
        if not settings.learns:
            env = make_environment(settings)
            return Stand(env, lambda seed: baseline_controller(settings.agent, env, rng(seed)), None)
        import torch

        from tlcrl.runs.policy import Policy

        assert self.run, "only a run has a policy"
        torch.set_num_threads(1)
        folder, policy = RunFolder(self.run), Policy.load(self.run, self.policy)
        if policy.content["origin"]["id"] != folder.record()["id"]:
            raise DamagedError(f"{folder.policy_file(self.policy)} is another run's policy")
        env = make_environment(settings, policy.source)
        try:
            controllers = policy.controllers(env, settings.config["env"])
        except UserError as error:
            env.close()
            raise UserError(f"{self.run.name} cannot be played here: {error}") from None
        return Stand(env, lambda seed: controllers(rng(seed)), policy.content["origin"]["step"])

    def _composed(self) -> Settings:
        from tlcrl.composition import compose  # Hydra takes a while to import

        settings = compose(*self.overrides, config_dir=self.config_dir)
        if settings.learns:
            name = settings.config["agent"]["name"]
            raise UserError(f"agent={name} has to learn first. Train it with `tlcrl train`, and name it with run=RUN.")
        return settings

    def _as_guest(self, own: Settings, host: Trial) -> Settings:
        """A run keeps its signal timing, view and sensors. A rule keeps what its preset brings, unless it was typed."""
        hosts = host.settings()
        if self.run:
            if not isinstance(own.env, Supervision):
                raise UserError(f"{self.run.name} is not a run on traffic")
            kept = {field.name for field in fields(Supervision)}.difference(_OF_THE_NETWORK)
        else:
            from tlcrl.composition import brought_env_keys

            brought = brought_env_keys(self.overrides[0].removeprefix("agent="), self.config_dir)
            kept = brought.keys() - _env_keys(host.overrides)
            if "decision_interval" in kept and "eval_decision_interval" not in _env_keys(host.overrides):
                kept.add("eval_decision_interval")  # or the host's would take the place of its own
            shared = {group: hosts.config[group] for group in ("reward", "sensors") if group in hosts.config}
            own = replace(own, reward=hosts.reward, sensors=hosts.sensors, config=own.config | shared)
        keys = {key: getattr(own.env, key) for key in kept}
        if hosts.env.max_steps and "decision_interval" in keys:  # the episode should last as long
            keys["max_steps"] = math.ceil(hosts.env.max_steps * hosts.env.decision_interval / keys["decision_interval"])
        return replace(own, env=altered(hosts.env, **keys), config=own.config | {"env": hosts.config["env"] | keys})


def _env_keys(overrides: Sequence[str]) -> set[str]:
    return {override.partition("=")[0].lstrip("+~").removeprefix("env.") for override in overrides}


def altered[T](scenario: T, **keys: Any) -> T:
    """With other keys. Unlike the result of `dataclasses.replace`, it goes on reading the same copies of its files."""
    twin = copy.copy(scenario)
    vars(twin).update(keys)
    return twin


def traffic_of(settings: Settings) -> str:
    """The same text for two trials if the network's own plan does the same in both."""
    return json.dumps([settings.config["env"], input_digests(settings.env)], sort_keys=True)


@contextlib.contextmanager
def all_cores(tasks: int, prepare: Callable[[], object] = lambda: None) -> Iterator[ProcessPoolExecutor]:
    """Its processes are forks, so they have what this one has imported and read. They end when it does."""

    def end_with_parent() -> None:
        cast(Any, multiprocessing.parent_process()).join()
        shutil.rmtree(scratch, ignore_errors=True)
        os._exit(1)

    def set_up_worker() -> None:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        threading.Thread(target=end_with_parent, daemon=True).start()
        tempfile.tempdir = scratch  # one that is ended cannot clear up after itself
        prepare()

    workers, forking = max(min(tasks, usable_cores()), 1), multiprocessing.get_context("fork")
    with (
        tempfile.TemporaryDirectory(prefix="tlcrl-", ignore_cleanup_errors=True) as scratch,
        ProcessPoolExecutor(workers, forking, set_up_worker) as pool,
    ):
        try:
            yield pool
        except BrokenProcessPool:
            raise UserError("A process that was playing an episode was killed, perhaps for want of memory") from None
        except BaseException:
            pool.kill_workers()
            raise


def _stored(folder: RunFolder, overrides: Sequence[str], config_dir: Path | None) -> Settings:
    folder.record()
    out = folder.path.resolve().parent
    config, named = stored_config(folder, out), _env_keys(overrides)
    if overrides:
        from tlcrl.composition import override_stored

        config = override_stored(config, overrides, config_dir)
    settings = resolve(config)
    if named.isdisjoint(("env", "sumocfg", "net_file")):
        settings = with_kept_inputs(settings, folder, out, but=named)
    return settings
