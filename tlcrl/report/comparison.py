"""Who is compared on what, and the playing of all their episodes."""

import contextlib
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, cast

from tlcrl.composition import Composer
from tlcrl.config.identity import identity_of
from tlcrl.config.settings import Settings
from tlcrl.errors import UserError
from tlcrl.inspection.streets import Streets
from tlcrl.machine import usable_cores
from tlcrl.report import conditions
from tlcrl.report.conditions import BASE, Closure, Condition
from tlcrl.report.episode import Episode, Task, play, remember
from tlcrl.report.site import Approach, read_approaches
from tlcrl.runs.trial import Trial, all_cores
from tlcrl.store.folder import RunFolder
from tlcrl.traffic.environment import TrafficEnvironment
from tlcrl.traffic.roads import Signal

PLAN = "plan"
USUAL_AGENTS = ("pretrained", "max_pressure", "actuated")


@dataclass(frozen=True)
class Contender:
    name: str  # an agent's, or a run's folder
    label: str  # shorter, for the page
    trial: Trial
    settings: Settings


@dataclass
class Comparison:
    """`contenders` begins with the plan."""

    contenders: list[Contender]
    seeds: tuple[int, ...]
    occupancy: Mapping[str, float]
    title: str
    signals: Sequence[Signal]
    approaches: Sequence[Approach]
    streets: Streets
    episodes: list[Episode] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)  # what kept a stress test from being played
    closed: tuple[Approach, Closure] | None = None

    @property
    def labels(self) -> dict[str, str]:
        return {contender.name: contender.label for contender in self.contenders}


def contenders_of(
    runs: Sequence[Path], agents: Sequence[str] | None, overrides: Sequence[str], config_dir: Path | None
) -> list[Contender]:
    """All meet the scenario of the first run, if there is one, so that the rules have its signal timing too."""
    if agents is None:
        agents = [agent for agent in USUAL_AGENTS if agent in Composer(config_dir).options("agent")]
    first = Trial(tuple(overrides), runs[0]) if runs else Trial((f"agent={PLAN}", *overrides), config_dir=config_dir)
    host = replace(first, config_dir=config_dir)
    _check_scenario(host.settings())
    trials = {PLAN: host.beside(PLAN)}
    for number, run in enumerate(dict.fromkeys(run.resolve() for run in runs)):
        name = run.name if run.name not in (*trials, *agents) else f"{run.name}-{number + 1}"
        trials[name] = Trial(tuple(overrides), run, host=host) if number else host
    trials |= {agent: host.beside(agent) for agent in agents if agent != PLAN}
    if len(trials) == 1:
        raise UserError("There is nothing to compare with the plan. Name a run=, or some agents=.")
    labels = _labels(trials)
    return [Contender(name, labels[name], trial, trial.settings()) for name, trial in trials.items()]


def _check_scenario(settings: Settings) -> None:
    scenario = settings.env
    if not getattr(scenario, "is_traffic", False):
        raise UserError(f"env={settings.config['env']['name']} has no traffic to report on")
    if scenario.networks() != (scenario,):
        raise UserError("A report is on one network, and this scenario has several. Name one with env.sumocfg=FILE.")
    if isinstance(scale := getattr(scenario, "scale", 1), tuple):
        raise UserError(
            f"env.scale={list(scale)}: a report varies the demand itself. Give one number, such as env.scale=1."
        )


def _labels(trials: Mapping[str, Trial]) -> dict[str, str]:
    """A run goes by its agent, and where that is not enough, also by the end of its folder's name."""
    words = {
        name: RunFolder(trial.run).record()["settings"]["agent.name"] if trial.run else name
        for name, trial in trials.items()
    }
    uses = Counter(words.values())
    labels = {
        name: f"{word} {'-'.join(name.split('-')[-2:])}" if trials[name].run and uses[word] > 1 else word
        for name, word in words.items()
    }
    return labels if len(set(labels.values())) == len(labels) else {name: name for name in trials}


def survey(contenders: list[Contender], seeds: tuple[int, ...], occupancy: Mapping[str, float]) -> Comparison:
    plan = contenders[0]
    with contextlib.closing(cast(TrafficEnvironment, plan.trial.set_up(plan.settings).env)) as env:
        env.reset(seeds[0], evaluation=True)
        approaches, streets = env.call(read_approaches, env.roads), env.call(Streets)
    title = identity_of(plan.settings, None).scenario
    return Comparison(contenders, seeds, occupancy, title, env.roads.signals, approaches, streets)


def play_all(comparison: Comparison, stress: bool, keep: Path | None, progress: Callable[[int, int], object]) -> None:
    """Fills in the comparison. `progress` is told how many episodes are done, and of how many."""
    contenders, seeds = comparison.contenders, comparison.seeds
    tasks = list(_tasks(comparison, BASE, keep))
    for condition in _further_conditions(comparison, stress):
        tasks += _tasks(comparison, condition, keep)
    total = sum(len(task.seeds) for task in tasks) + stress * len(contenders) * len(seeds)
    done = 0
    with all_cores(total, partial(remember, {each.name: each.settings for each in contenders})) as pool:
        waiting: dict[Future[list[Episode]], Task] = {pool.submit(play, task): task for task in tasks}
        while waiting:
            progress(done, total)
            for future in wait(waiting, return_when=FIRST_COMPLETED).done:
                task = waiting.pop(future)
                done += len(task.seeds)
                comparison.episodes += _outcome(comparison, task, future)
                if task is tasks[0]:  # the plan's first episode shows how long episodes are, and where the traffic is
                    _check_traffic(comparison, future.result()[0])
                    later = list(_closure_tasks(comparison, future.result()[0], keep)) if stress else []
                    total -= stress * (not later) * len(contenders) * len(seeds)
                    waiting |= {pool.submit(play, each): each for each in later}
    progress(done, total)
    names = list(comparison.labels)
    comparison.episodes.sort(key=lambda each: (names.index(each.controller), each.condition.order, each.seed))
    comparison.faults.sort()


def _further_conditions(comparison: Comparison, stress: bool) -> Iterator[Condition]:
    if any(getattr(contender.settings.env, "priority", None) for contender in comparison.contenders):
        yield conditions.NO_PRIORITY
    if stress:
        yield from reversed(conditions.MORE_AND_LESS)  # the slowest first, so that the cores finish together
        yield conditions.FAILING_SENSORS


def _tasks(comparison: Comparison, condition: Condition, keep: Path | None) -> Iterator[Task]:
    """A task loads the network once for all its seeds, which is worth it where the cores stay busy anyway."""
    contenders, seeds = comparison.contenders, comparison.seeds
    is_batched = condition is not BASE and len(contenders) >= usable_cores()
    for batch in [seeds] if is_batched else [(seed,) for seed in seeds]:
        for each in contenders:
            if condition.concerns(each.settings):
                folder = keep and keep / each.name / re.sub(r"[^\w.]+", "-", condition.name, flags=re.ASCII)
                yield Task(each.name, each.trial, condition, batch, comparison.approaches, comparison.occupancy, folder)


def _outcome(comparison: Comparison, task: Task, future: Future[list[Episode]]) -> list[Episode]:
    try:
        return future.result()
    except UserError as error:
        if task.condition is BASE:
            raise
        fault = f"{comparison.labels[task.controller]}, {task.condition.name}: not played. {error}"
        comparison.faults += [fault] * (fault not in comparison.faults)
        return []


def _check_traffic(comparison: Comparison, episode: Episode) -> None:
    if not episode.measures["vehicles"]:
        raise UserError(
            f"No vehicle is due in {comparison.title} during the episode, so there is no delay to compare. "
            "Check its route files, env.begin, env.end and env.scale."
        )


def _closure_tasks(comparison: Comparison, episode: Episode, keep: Path | None) -> Iterator[Task]:
    """On the busiest approach that has a second lane, or else on the busiest."""
    candidates: list[Any] = [
        (approach.has_spare_lane, row["vehicles"], -number)
        for number, (approach, row) in enumerate(zip(comparison.approaches, episode.approaches, strict=True))
        if approach.closable and row["vehicles"]
    ]
    if not candidates:
        comparison.faults.append("No lane was closed, as no approach with traffic has one that is long enough.")
        return
    approach = comparison.approaches[-max(candidates)[2]]
    closure = Closure.on(approach, episode.start, episode.measures["seconds"])
    comparison.closed = approach, closure
    yield from _tasks(comparison, Condition("one lane closed", "closure", closure=closure), keep)
