"""Which specs are drawn, and of which runs."""

from collections.abc import Sequence
from dataclasses import replace

from tlcrl.analysis.grouping import conditions, split_pools, split_scenes
from tlcrl.analysis.labels import slug
from tlcrl.analysis.records import Run, digest
from tlcrl.analysis.spec import BUILT_IN, Spec, check_against, matches, read_specs, require_known
from tlcrl.errors import UserError

Request = tuple[Spec, Sequence[Run]]


def usual_requests(runs: list[Run], metrics: Sequence[str]) -> list[Request]:
    """A study gets its paper's figures. A scenario with any other run gets the default ones, of all its runs."""
    defaults = read_specs(BUILT_IN / "default.yaml")
    if metrics:
        templates = [spec for spec in defaults if "{metric}" in spec.name]
        return [(_of(spec, metric), runs) for metric in metrics for spec in templates]
    papers = ("exploration", "reuse", "leaderboard") if any(run.studies for run in runs) else ()
    studies = [spec for paper in papers for spec in read_specs(BUILT_IN / f"{paper}.yaml")]
    chosen = [(spec, [run for run in runs if run.studies and matches(run, spec.where)]) for spec in studies]
    recognised = {study for spec, found in chosen if found and spec.kind == "curves" for study in spec.where["study"]}
    scenario = {run: digest(conditions(run, ())) for run in runs}
    open_ended = {scenario[run] for run in runs if recognised.isdisjoint(run.studies)}
    others = [run for run in runs if scenario[run] in open_ended]
    requests: list[Request] = [
        (_of(spec, spec.metric[0]), runs if spec.kind == "tests" else others) for spec in defaults
    ]
    return [*requests, *chosen]


def own_requests(specs: list[Spec], runs: list[Run], metrics: Sequence[str]) -> list[Request]:
    """Checks every spec before anything is drawn."""
    requests: list[Request] = []
    for saved in specs:
        for spec in [_of(saved, metric) for metric in metrics] or [
            _of(saved, saved.metric[0]) if "{metric}" in saved.name else saved
        ]:
            check_against(spec, runs)
            chosen = [run for run in runs if matches(run, spec.where)]
            if not chosen:
                raise UserError(f"{spec.name}: no run matches {spec.where}")
            scenes = split_scenes(chosen, spec.metric)
            plain = replace(spec, labels={})
            labels = {pool.label for scene in scenes for pool in split_pools(scene.runs, plain)}
            require_known(f"{spec.name}: no line is labelled", spec.labels, labels)
            require_known(
                f"{spec.name}: no line is labelled", [*spec.order, *spec.colours], {*labels, *spec.labels.values()}
            )
            if len({spec.labels.get(label, label) for label in labels}) < len(labels):
                raise UserError(
                    f"{spec.name}: two lines would have the same label; different settings are never pooled"
                )
            requests.append((spec, chosen))
    return requests


def _of(spec: Spec, metric: str) -> Spec:
    """The spec for another metric, under a name that says so."""
    if "{metric}" in spec.name:
        return replace(spec, name=spec.name.replace("{metric}", slug(metric)), metric=(metric,))
    return spec if metric == spec.metric[0] else replace(spec, name=f"{spec.name}-{slug(metric)}", metric=(metric,))
