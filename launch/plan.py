"""Checks every job of a sweep before any starts, and works out what each needs."""

import math
import shutil
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from tlcrl.composition import Composer, no_such_key
from tlcrl.config.overrides import bare
from tlcrl.config.settings import COMPONENTS, Config, Settings, resolve
from tlcrl.errors import UserError
from tlcrl.launch.estimate import effort
from tlcrl.launch.ownership import ACTIVE, WAITING, Census, hand_over, this_process
from tlcrl.launch.study import Point
from tlcrl.launch.worker import source_policy
from tlcrl.runs.identity import Identity, folder_of, identify, idle_keys
from tlcrl.runs.preflight import Footprint, check
from tlcrl.runs.registration import decide, register
from tlcrl.store.folder import RunBusyError, RunFolder

_MOST_MISTAKES = 12


@dataclass(eq=False)
class Job:
    settings: Settings  # without the source while that is still to be trained
    identity: Identity
    folder: RunFolder
    footprint: Footprint
    verdict: str  # of `decide`; or wait, for its source; or busy, in another command's hands
    studies: set[str] = field(default_factory=set)
    source: Job | None = None
    source_step: int | None = None
    stand_in: RunFolder | None = None

    @property
    def is_due(self) -> bool:
        return self.verdict not in ("skip", "busy")

    @property
    def effort(self) -> float:
        return effort(self.settings, self.footprint)

    def enqueue(self) -> None:
        """Leave in the folder all that a worker needs."""
        if self.source and self.verdict == "wait":
            shutil.rmtree(self.folder.path, ignore_errors=True)
            self.folder.path.mkdir(parents=True)
            self.folder.write_config(self.settings.config)
            source = {"waits_for": str(self.source.folder.path), "source_step": self.source_step}
            self.folder.report(state="queued", effort=self.effort, **source)
        elif self.verdict != "busy":
            try:
                with self.folder.locked():
                    self.verdict = register(self.settings, self.identity)
                    if self.is_due:
                        self.folder.report(effort=self.effort)
            except RunBusyError:
                self.verdict = "busy"
            if self.stand_in:
                shutil.rmtree(self.stand_in.path, ignore_errors=True)
        if self.is_due:
            hand_over(self.folder, **this_process())
        for study in self.studies:
            self.folder.enrol(study)


@dataclass(frozen=True)
class Plan:
    jobs: list[Job]
    notes: list[str]


def make_plan(composer: Composer, points: Sequence[Point], typed: Collection[str]) -> Plan:
    """Changes nothing on disk. One error lists the mistakes in all jobs. `typed` are the command line's keys."""
    planner = _Planner(composer, {bare(key) for key in typed})
    mistakes: list[str] = []
    for point in points:
        try:
            planner.add(point)
        except UserError as error:
            mistakes += str(error).splitlines()
    if mistakes := list(dict.fromkeys([*planner.unknown_keys(), *mistakes])):
        more = [f"... and {len(mistakes) - _MOST_MISTAKES} more"] * (len(mistakes) > _MOST_MISTAKES)
        raise UserError("\n".join(mistakes[:_MOST_MISTAKES] + more))
    # The costliest go first, so that no core is left with a long job at the end.
    jobs = sorted(planner.jobs.values(), key=lambda job: (job.verdict == "wait", -job.effort))
    return Plan(jobs, list(planner.notes()))


class _Planner:
    def __init__(self, composer: Composer, typed: set[str]) -> None:
        self.jobs: dict[RunFolder, Job] = {}
        self._composer, self._typed, self._census = composer, typed, Census()
        self._folders: dict[Point, RunFolder] = {}
        self._footprints: dict[str, Footprint] = {}
        self._absent: dict[str, Config] = {}
        self._present: set[str] = set()
        self._ignored: dict[str, set[str]] = defaultdict(set)
        self._conflicts: dict[str, UserError] = {}
        self._duplicates = self._omitted = 0

    def add(self, point: Point) -> None:
        config, absent = self._composer.fill(point.values)
        self._absent |= dict.fromkeys(absent, config)
        self._present |= point.values.keys() - absent
        settings = resolve(config)
        self._note_ignored(settings, point.values, absent)
        if point.source is None:
            job = self._job(settings)
        elif point.source not in self._folders:
            return  # its source's mistake is reported
        elif target := self._target(settings, self.jobs[self._folders[point.source]], point.source_policy):
            job = target
        else:
            self._omitted += 1
            return

        self._folders[point] = job.folder
        job.studies = {settings.options.study} if settings.options.study else set()
        if twin := self.jobs.get(job.folder):
            self._duplicates += 1
            job.studies = twin.studies = job.studies | twin.studies
        self.jobs[job.folder] = max(twin or job, job, key=_budget)

    def unknown_keys(self) -> Iterable[str]:
        """Keys that no job has. A study's own do not count if the command line chose other components."""
        other_parts = self._typed.intersection(COMPONENTS)
        for key, config in self._absent.items():
            if key not in self._present and (bare(key) in self._typed or not other_parts):
                yield no_such_key(key, config)

    def notes(self) -> Iterable[str]:
        for who, keys in self._ignored.items():
            yield f"{who} ignores {', '.join(sorted(keys))}."
        if self._duplicates:
            yield f"Combinations dropped as duplicates of others: {self._duplicates}."
        if self._omitted:
            yield f"Targets left out because their source ends before the policy that they reuse: {self._omitted}."

    def _job(self, settings: Settings) -> Job:
        footprint, identity = self._footprint(settings), identify(settings)
        folder = folder_of(settings, identity)
        try:
            verdict = "busy" if self._is_busy(folder) else decide(settings, identity)
        except UserError as error:  # a change of code concerns most runs alike, so the first speaks for all
            raise self._conflicts.setdefault(str(error).replace(identity.name, ""), error) from None
        return Job(settings, identity, folder, footprint, verdict)

    def _target(self, settings: Settings, source: Job, policy: int | None) -> Job | None:
        if not settings.learns or not source.settings.learns:
            raise UserError("agent: only learners can be the sources and targets of reuse")
        every, last = source.settings.options.policy_every, source.settings.options.steps
        if policy is not None and every is None:
            raise UserError(f"source_policy={policy}: needs policy_every, or the source keeps only its final policy")
        step = None if policy is None or every is None else policy * every
        if step is not None and last is not None and step > last:
            return None
        footprint, identity = self._footprint(settings), identify(settings)
        name = f"{identity.name}-after-{source.identity.id[:8]}-{'final' if step is None else step}"
        stand_in = RunFolder(settings.options.out / WAITING / name)
        if self._is_busy(stand_in):
            return Job(settings, identity, stand_in, footprint, "busy")
        if source.verdict != "skip":
            return Job(settings, identity, stand_in, footprint, "wait", source=source, source_step=step)
        if not (file := source_policy(source.folder, step)):
            return None
        job = self._job(resolve(settings.config | {"source": str(file)}))
        job.stand_in = stand_in
        return job

    def _footprint(self, settings: Settings) -> Footprint:
        key = repr(settings.config | {"seed": None})
        if key not in self._footprints:
            self._footprints[key] = check(settings)
        return self._footprints[key]

    def _is_busy(self, folder: RunFolder) -> bool:
        if not folder.status_file.exists():
            return False
        run = self._census.observe(folder)
        if "job_id" in run.owner and self._census.slurm_error:  # as when the folder was copied off the cluster
            return run.folder.is_locked()
        return run.state in ACTIVE

    def _note_ignored(self, settings: Settings, values: dict[str, Any], absent: list[str]) -> None:
        unused = {*settings.ignored, *idle_keys(settings), *map(bare, absent)}
        for key in self._typed.intersection(map(bare, values)):
            group = key.split(".")[0]
            if key in unused or group in unused:
                # Name the choice that makes the key idle: the group's own, a puzzle or the agent.
                chooser = group if group in settings.config and key in absent else "agent"
                if group in ("abstraction", "reward") and "reward" not in settings.config:
                    chooser = "env"
                block = settings.config[chooser]
                who = f"{chooser}={block['name']}" if isinstance(block, dict) and "name" in block else "A run"
                self._ignored["With these settings, a run" if key in idle_keys(settings) else who].add(key)


def _budget(job: Job) -> tuple[float, ...]:
    options = job.settings.options
    return tuple(math.inf if limit is None else limit for limit in (options.episodes, options.steps))
