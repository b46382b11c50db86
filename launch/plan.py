"""Checks every job of a sweep before any starts, and works out what each needs."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from tlcrl.composition import no_such_key
from tlcrl.config.identity import Identity, idle_keys
from tlcrl.config.overrides import bare
from tlcrl.config.settings import COMPONENTS, Config, Settings, resolve
from tlcrl.errors import DamagedError, UserError
from tlcrl.launch.estimate import effort
from tlcrl.launch.naming import swept_keys, words_for
from tlcrl.launch.ownership import ACTIVE, WAITING, Census, this_process
from tlcrl.launch.study import Point
from tlcrl.launch.worker import source_policy
from tlcrl.runs.earlier_defaults import as_begun
from tlcrl.runs.identity import Catalogue, identify
from tlcrl.runs.preflight import Footprint, check
from tlcrl.runs.registration import decide, register
from tlcrl.store import inputs
from tlcrl.store.folder import RunBusyError, RunFolder

Fill = Callable[[Mapping[str, Any]], tuple[Config, list[str]]]  # as Composer.fill
_MOST_MISTAKES = 12


@dataclass(eq=False)
class Job:
    settings: Settings  # without the source while that is still to be trained
    identity: Identity
    folder: RunFolder
    footprint: Footprint
    verdict: str  # of `decide`; or wait, for its source; busy, in another command's hands; or damaged
    studies: set[str] = field(default_factory=set)
    source: Job | None = None
    source_step: int | None = None
    stand_in: RunFolder | None = None
    words: Sequence[str] = ()  # for the name of a run that is still waiting
    fault: str = ""

    @property
    def is_due(self) -> bool:
        return self.verdict not in ("skip", "busy", "damaged")

    @property
    def effort(self) -> float:
        return effort(self.settings, self.footprint)

    def enqueue(self) -> None:
        """Leave in the folder all that a worker needs."""
        if self.verdict == "damaged":
            return
        self.folder.create(afresh=self.verdict == "wait")
        if self.source and self.verdict == "wait":
            self.folder.write_config(self.settings.config)
            inputs.keep(self.folder, self.settings.options.out, self.settings.env)
            source = {"waits_for": str(self.source.folder.path), "source_step": self.source_step}
            self.folder.report(state="queued", effort=self.effort, words=self.words, **source)
        elif self.verdict != "busy":
            try:
                with self.folder.locked():
                    self.verdict = register(self.settings, self.identity, self.folder)
                    if self.is_due:
                        self.folder.report(effort=self.effort)
            except RunBusyError:
                self.verdict = "busy"
            if self.stand_in:
                self.stand_in.delete()
        if self.is_due:
            self.folder.hand_over(**this_process())
        for study in self.studies:
            self.folder.enrol(study)


@dataclass(frozen=True)
class Plan:
    jobs: list[Job]
    notes: list[str]
    folders: dict[Point, RunFolder]


def make_plan(fill: Fill, points: Sequence[Point], typed: Collection[str], searched: Collection[str] = ()) -> Plan:
    """Changes nothing on disk. One error lists the mistakes in all jobs.

    `typed` are the command line's keys, and `searched` those that other batches of a search give other values.
    """
    swept = sorted({*swept_keys(point.values for point in points), *map(bare, searched)})
    planner = _Planner(fill, {bare(key) for key in typed}, swept)
    mistakes: list[str] = []
    for point in points:
        try:
            planner.add(point)
        except UserError as error:
            mistakes += str(error).splitlines()
    if mistakes := list(dict.fromkeys([*planner.unknown_keys(), *mistakes])):
        more = [f"... and {len(mistakes) - _MOST_MISTAKES} more"] * (len(mistakes) > _MOST_MISTAKES)
        raise UserError("\n".join(mistakes[:_MOST_MISTAKES] + more))
    planner.drop_repeated_rules()
    # The costliest go first, so that no core is left with a long job at the end.
    jobs = sorted(planner.jobs.values(), key=lambda job: (job.verdict == "wait", -job.effort))
    return Plan(jobs, list(planner.notes()), planner.folders)


class _Planner:
    def __init__(self, fill: Fill, typed: set[str], swept: Sequence[str]) -> None:
        self.jobs: dict[RunFolder, Job] = {}
        self._fill, self._typed, self._swept = fill, typed, swept
        self._census, self._catalogue = Census(), cache(Catalogue)
        self.folders: dict[Point, RunFolder] = {}
        self._footprints: dict[str, Footprint] = {}
        self._absent: dict[str, Config] = {}
        self._present: set[str] = set()
        self._ignored: dict[str, set[str]] = defaultdict(set)
        self._conflicts: dict[str, UserError] = {}
        self._duplicates = self._omitted = self._repeats = 0

    def add(self, point: Point) -> None:
        config, absent = self._fill(point.values)
        self._absent |= dict.fromkeys(absent, config)
        self._present |= point.values.keys() - absent
        settings = resolve(config)
        self._note_ignored(settings, point.values, absent)
        if point.source is None:
            chosen, runs = set(map(bare, point.values)), self._catalogue(settings.options.out)
            settings = as_begun(settings, config, chosen, runs)
            job = self._job(settings)
        elif point.source not in self.folders:
            return  # its source's mistake is reported
        elif target := self._target(settings, self.jobs[self.folders[point.source]], point.source_policy):
            job = target
        else:
            self._omitted += 1
            return

        self.folders[point] = job.folder
        job.studies = {settings.options.study} if settings.options.study else set()
        if twin := self.jobs.get(job.folder):
            self._duplicates += 1
            job.studies = twin.studies = job.studies | twin.studies
        self.jobs[job.folder] = max(twin or job, job, key=_budget)

    def drop_repeated_rules(self) -> None:
        """All seeds meet the same traffic, so a rule that draws no random numbers does the same under each."""
        groups: dict[str, list[Job]] = defaultdict(list)
        for job in self.jobs.values():
            if getattr(job.settings.agent, "deterministic", False):
                groups[job.identity.group].append(job)
        stands_for: dict[RunFolder, RunFolder] = {}
        for alike in groups.values():
            kept, *others = sorted(alike, key=lambda job: (job.verdict == "new", [-limit for limit in _budget(job)]))
            for job in others:
                if job.verdict == "new":
                    kept.studies |= self.jobs.pop(job.folder).studies
                    stands_for[job.folder] = kept.folder
        self.folders = {point: stands_for.get(folder, folder) for point, folder in self.folders.items()}
        self._repeats = len(stands_for)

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
        if self._repeats:
            yield f"Seeds dropped because their rule does the same under every seed: {self._repeats}."
        if self._omitted:
            yield f"Targets left out because their source ends before the policy that they reuse: {self._omitted}."

    def _job(self, settings: Settings) -> Job:
        footprint, identity = self._footprint(settings), identify(settings)
        identity = identity.named_with(words_for(identity, settings.config, self._swept))
        folder = self._catalogue(settings.options.out).folder_of(identity)
        try:
            verdict = "busy" if self._is_busy(folder) else decide(settings, folder)
        except DamagedError as fault:
            return Job(settings, identity, folder, footprint, "damaged", fault=str(fault))
        except UserError as error:  # a change of code concerns most runs alike, so the first speaks for all
            raise self._conflicts.setdefault(str(error).replace(folder.path.name, ""), error) from None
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
            words = words_for(identity, settings.config, self._swept)
            return Job(settings, identity, stand_in, footprint, "wait", source=source, source_step=step, words=words)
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
        if not folder.path.exists():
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
                if group in ("abstraction", "reward", "sensors") and "reward" not in settings.config:
                    chooser = "env"
                block = settings.config[chooser]
                who = f"{chooser}={block['name']}" if isinstance(block, dict) and "name" in block else "A run"
                self._ignored["With these settings, a run" if key in idle_keys(settings) else who].add(key)


def _budget(job: Job) -> tuple[float, ...]:
    options = job.settings.options
    return tuple(math.inf if limit is None else limit for limit in (options.episodes, options.steps))
