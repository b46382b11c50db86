"""Trains one run in its folder, from wherever it last stopped."""

import contextlib
import itertools
import logging
import os
import socket
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, Literal

from tlcrl.config import names
from tlcrl.config.identity import Identity
from tlcrl.config.settings import Settings
from tlcrl.errors import UserError, in_words
from tlcrl.machine import cpu_seconds
from tlcrl.runs import fit
from tlcrl.runs.assembly import make_agent, make_environment
from tlcrl.runs.fallback import has_improved
from tlcrl.runs.identity import folder_of, identify, stored_settings
from tlcrl.runs.loop import Loop
from tlcrl.runs.policy import Policy, Spaces
from tlcrl.runs.registration import register
from tlcrl.runs.reuse import check_source
from tlcrl.store import archive
from tlcrl.store.folder import RunFolder
from tlcrl.store.journal import Journal

_log = logging.getLogger(__name__)
Outcome = Literal["done", "stopped", "skipped"]
_REPORT_EVERY = 1.0  # seconds


def run(settings: Settings, should_stop: Callable[[], bool] = lambda: False) -> Outcome:
    """`should_stop` is asked after every step; once it is true, the run saves a checkpoint and returns."""
    identity = identify(settings)
    folder = folder_of(settings, identity)
    folder.create()
    with folder.locked():
        return "skipped" if register(settings, identity, folder) == "skip" else _train(folder, should_stop)


def run_registered(folder: RunFolder, should_stop: Callable[[], bool]) -> Outcome:
    """For a run that a planner has queued, perhaps long ago and on another machine."""
    with folder.locked():
        return "skipped" if folder.status()["state"] == "done" else _train(folder, should_stop)


def _train(folder: RunFolder, should_stop: Callable[[], bool]) -> Outcome:
    try:
        settings = stored_settings(folder)
        identity = replace(identify(settings), name=folder.path.name)
        if identity.id != folder.record()["id"]:
            raise UserError("its input files have changed since it was launched; launch it again")
        register(settings, identity, folder)  # the code may have changed while the run was queued
        folder.report(state="running", host=socket.gethostname(), pid=os.getpid())
        with contextlib.ExitStack() as cleanup:
            return _Job(settings, identity, folder, cleanup).train(should_stop)
    except Exception as error:
        with contextlib.suppress(UserError):  # on a full disk this fails too, and would hide the cause
            folder.report(state="failed", error=in_words(error), eta=None)
        raise


class _Job:
    def __init__(
        self, settings: Settings, identity: Identity, folder: RunFolder, cleanup: contextlib.ExitStack
    ) -> None:
        self._settings, self._identity, self._folder = settings, identity, folder
        self._journal = cleanup.enter_context(contextlib.closing(Journal(folder)))
        cleanup.enter_context(names.find("builtin:tracker.wandb")(folder, settings.options.wandb))
        self._source = Policy.load(folder.source_file) if identity.source else None
        self._env = make_environment(settings, self._source, to_train=True)
        cleanup.callback(self._env.close)
        if self._source:
            check_source(settings, self._source, self._env)
        self._agent = make_agent(settings, self._env, self._source)
        self._loop = Loop(self._env, self._agent, settings.options)
        self._spaces = Spaces.of(self._env)  # of the first network, if there are several
        self._trained_on = fit.trained_on(settings.config, self._spaces) if settings.learns else None
        self._earlier_seconds = self._cpu_seconds = 0.0
        if self._journal.recovered:
            self._restore(self._journal.recovered)
            self._earlier_seconds = self._journal.recovered["seconds"]
            self._cpu_seconds = self._journal.recovered.get("cpu_seconds", 0.0)
            self._journal.recovered = None
        self._began, self._began_at = time.monotonic(), self._fraction()

    def train(self, should_stop: Callable[[], bool]) -> Outcome:
        loop, options = self._loop, self._settings.options
        keep_every = options.policy_every
        if keep_every and loop.env_step == 0:
            self._save_policy(step=0)
        kept, cpu = loop.env_step, cpu_seconds()
        checkpoint_due, report_due = self._began + options.checkpoint_every, 0.0
        for row in loop.rows():
            if row:
                self._journal.append(row)
                earlier, cpu = cpu, cpu_seconds()
                self._cpu_seconds += (cpu - earlier) * (row["kind"] == "train")  # evaluations are no cost of training
            if keep_every and loop.env_step > kept and loop.env_step % keep_every == 0:
                self._save_policy(step=(kept := loop.env_step))
            now, stopping = time.monotonic(), should_stop()
            if stopping or now >= checkpoint_due:
                self._checkpoint()
                checkpoint_due = time.monotonic() + options.checkpoint_every
            if stopping:
                return self._end("stopped")
            if now >= report_due:
                self._report()
                report_due = now + _REPORT_EVERY

        self._checkpoint()
        for row in itertools.chain(self._keep_the_better(), loop.closing_rows()):
            if row:
                self._journal.append(row)
            elif should_stop():
                return self._end("stopped")
        if self._settings.learns:
            archive.keep_earlier_policy(self._folder, loop.env_step)
            self._save_policy()
            if keep_every and not self._folder.policy_file(loop.env_step).exists():
                self._save_policy(step=loop.env_step, final=True)
        return self._end("done")

    def _keep_the_better(self) -> Iterator[None]:
        """Goes back to the source's policy if training did not improve on it. The checkpoint keeps what was learned."""
        if self._source and (episodes := getattr(self._settings.agent, "trial_episodes", 0)):
            untrained, trained = make_agent(self._settings, self._env, self._source).learner, self._agent.learner
            is_better = yield from has_improved(self._env, untrained, trained, episodes, self._settings.options)
            self._folder.report(kept_source=not is_better)
            if not is_better:
                _log.warning("%s did no better than its source, so it keeps that policy.", self._folder.path.name)
                trained.policy.load_state_dict(untrained.policy.state_dict())

    def _restore(self, state: dict[str, Any]) -> None:
        then = state["trained_on"]
        if not then and archive.is_whole(self._folder.policy_file()):  # format 1 recorded it only there
            then = Policy.load(self._folder.policy_file()).content
        # A run whose code was edited gets this far only with on_change=accept.
        fault = then and fit.other_features(then, self._settings.config, accept_edits=True)
        fault = fault or (then and fit.other_junctions(then, self._env))
        try:
            if not fault:
                return self._loop.restore(state)
        except (KeyError, RuntimeError, ValueError) as error:
            fault = f"it does not fit the agent that is built now ({in_words(error):.300})"
        raise UserError(
            f"The checkpoint of {self._folder.path.name} cannot be continued, as {fault}. "
            "Add restart=true to set this run aside and start afresh."
        )

    def _checkpoint(self) -> None:
        self._journal.checkpoint(self._loop.state() | self._times() | {"trained_on": self._trained_on})
        self._report()  # so that the status is never behind the checkpoint

    def _save_policy(self, step: int | None = None, final: bool = False) -> None:
        options, identity = self._settings.options, self._identity
        budget = ", ".join(
            f"{getattr(options, unit)} {unit}" for unit in ("episodes", "steps") if getattr(options, unit) is not None
        )
        origin = {name: getattr(identity, name) for name in ("id", "group", "name", "settings")}
        origin |= {"step": self._loop.env_step, "final": budget if final or step is None else None}
        policy = Policy.of(self._agent.weights(), self._settings.config, origin, self._spaces, self._source)
        policy.save(self._folder.policy_file(step))

    def _end(self, outcome: Outcome) -> Outcome:
        self._journal.flush()
        self._report(state=outcome, eta=None)
        return outcome

    def _report(self, **more: Any) -> None:
        fraction, elapsed = self._fraction(), time.monotonic() - self._began
        eta = elapsed * (1 - fraction) / (fraction - self._began_at) if fraction > self._began_at else None
        progress = {"episode": self._loop.episode, "env_step": self._loop.env_step, "fraction": fraction, "eta": eta}
        self._folder.report(**progress | self._times() | self._journal.latest | more)

    def _fraction(self) -> float:
        options = self._settings.options
        done = (self._loop.episode, options.episodes), (self._loop.env_step, options.steps)
        return min(max(count / limit if limit else 1.0 for count, limit in done if limit is not None), 1.0)

    def _times(self) -> dict[str, float]:
        return {"seconds": self._earlier_seconds + time.monotonic() - self._began, "cpu_seconds": self._cpu_seconds}
