"""Order the settings of a search by their mean over seeds on the periodic evaluations.

tlcrl rank [out=DIR] [metric=return] [by=final] [last=5] [top=10] [on_change=accept] [into=DIR]

  out        the folder of runs (default runs)
  metric     a column of the evaluations; use delay to compare across rewards
  by         final (default): each run's last evaluations; average: all of them, which rewards fast learning
  last       how many evaluations make the final score
  top        how many settings to print; the CSV file has them all
  on_change  split (default) keeps runs of different training code apart; accept averages them, and says so
  into       where the table and the sensitivity plot go (default DIR/figures)
"""

import sys
from typing import Literal

import numpy as np
import pandas as pd

from tlcrl.analysis import metrics, statistics
from tlcrl.analysis.chart import Chart, Layout, Series, points
from tlcrl.analysis.grouping import Pool, Scene, axis_for, pool_notes, split_pools, split_scenes
from tlcrl.analysis.labels import brief, differing_keys, is_minor, slug, sortable
from tlcrl.analysis.overrides import overrides_of
from tlcrl.analysis.palette import COLOURS
from tlcrl.analysis.records import read_runs
from tlcrl.analysis.spec import Spec, require_metrics
from tlcrl.analysis.tables import Table, with_margin
from tlcrl.commands.arguments import parse
from tlcrl.commands.figures import Source, save
from tlcrl.config.schema import Count, checked
from tlcrl.errors import UserError

_MOST_KEYS = 12  # in the sensitivity plot
Ranking = dict[Pool, np.ndarray]  # each seed's score, the best setting first


@checked
class Arguments(Source):
    metric: str = "return"
    by: Literal["final", "average"] = "final"
    last: Count = Spec.last
    top: Count = 10


def main(argv: list[str]) -> int:
    arguments = parse(Arguments, argv)
    runs = read_runs(arguments.out, accept_changes=arguments.on_change == "accept")
    require_metrics([arguments.metric], runs)
    scenes = split_scenes(runs, [arguments.metric])
    rankings = [(scene, *_rank(scene, arguments)) for scene in scenes]
    if not any(ranking for _, ranking, _ in rankings):
        raise UserError(
            f"No finished run in {arguments.out} has evaluations of {arguments.metric}. "
            f"Ranking needs eval.every above 0; `tlcrl status out={arguments.out}` shows what has finished."
        )
    for scene, ranking, notes in rankings:
        if ranking:
            _report(scene, ranking, notes, arguments)
        for note in notes:
            print(f"{scene.title}: {note}", file=sys.stderr)
    if len(scenes) > len(split_scenes(runs, ())):
        print("Returns under different rewards are ranked apart. Add metric=delay to compare them.", file=sys.stderr)
    return 0


def _rank(scene: Scene, arguments: Arguments) -> tuple[Ranking, list[str]]:
    """Only finished runs count: an early lead says little."""
    finished = [run for run in scene.runs if run.finished]
    pools = split_pools(finished, Spec(name="rank"))
    scores = {}
    for pool in pools:
        if traces := pool.traces("eval", arguments.metric, axis_for(pool.runs)):
            is_final = arguments.by == "final"
            scores[pool] = (
                statistics.final_scores(traces, arguments.last) if is_final else statistics.average_scores(traces)
            )
    notes = pool_notes(list(scores))
    if unfinished := len(scene.runs) - len(finished):
        notes.append(f"Runs left out as unfinished or failed: {unfinished}.")
    if silent := len(pools) - len(scores):
        notes.append(f"Settings left out for lack of evaluations: {silent}.")
    if len({pool.runs[0].budget for pool in scores if pool.learns}) > 1:
        notes.append("The learners' budgets differ, which favours the longer runs.")
    sign = metrics.direction(arguments.metric)
    return dict(sorted(scores.items(), key=lambda entry: -sign * entry[1].mean())), notes


def _report(scene: Scene, ranking: Ranking, notes: list[str], arguments: Arguments) -> None:
    keys = [key for key in differing_keys([pool.settings for pool in ranking]) if not is_minor(key)]
    numbers = pd.DataFrame(
        {"rank": place, "label": pool.label, "seeds": len(sample), arguments.metric: sample.mean()}
        | {"ci95": float(statistics.half_width(sample))}
        | {key: pool.settings.get(key) for key in keys}
        for place, (pool, sample) in enumerate(ranking.items(), 1)
    )
    text = numbers[["rank", "label", "seeds"]].rename(columns={"label": "settings"}).rename(columns=str.capitalize)
    text[metrics.title(arguments.metric)] = list(
        map(with_margin, numbers[arguments.metric], numbers["ci95"], strict=False)
    )
    method = f"the last {arguments.last} evaluations" if arguments.by == "final" else "all evaluations"
    print(f"{scene.title}: {arguments.metric} over {method}, mean over seeds with its 95% interval")
    print(text.head(arguments.top).to_string(index=False))
    folder, name = arguments.destination(), f"{slug(arguments.metric)}-{scene.slug}"
    print(save(Table(numbers, text, notes), folder / f"rank-{name}"))
    if keys:
        caption = f"Each dot is a setting's mean over seeds on {method}, with its 95% interval. The star is the best."
        layout = Layout(
            chart="scatter", width=Spec.width, columns=3 if len(keys) != 4 else 2, title=scene.title, caption=caption
        )
        series = [entry for key in keys[:_MOST_KEYS] for entry in _sensitivity(ranking, key, arguments.metric)]
        print(save(Chart(layout, series), folder / f"sensitivity-{name}"))
    winner = next(iter(ranking))
    print(f"The winner's overrides:\n{overrides_of(winner.runs[0])}\n")
    learner = next((pool for pool in ranking if pool.learns), winner)
    if learner is not winner:
        print(f"The best learner's overrides:\n{overrides_of(learner.runs[0])}\n")


def _sensitivity(ranking: Ranking, key: str, metric: str) -> list[Series]:
    having = [pool for pool in ranking if key in pool.settings]
    everyone = sorted(having, key=lambda pool: sortable(pool.settings[key]))
    winner = [pool for pool in having if pool is next(iter(ranking))]
    return [
        Series(
            metric=metric,
            panel=key,
            label=label,
            seeds=min(len(ranking[pool]) for pool in pools),
            y_label=metrics.title(metric),
            colour=colour,
            points=points(
                [brief(pool.settings[key]) for pool in pools],
                np.array([ranking[pool].mean() for pool in pools]),
                np.array([statistics.half_width(ranking[pool]) for pool in pools]),
            ),
        )
        for label, pools, colour in (("settings", everyone, COLOURS[0]), ("best", winner, COLOURS[3]))
        if pools
    ]
