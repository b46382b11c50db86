"""Order the settings of a search by their mean over seeds on the periodic evaluations.

tlcrl rank [out=DIR] [metric=return] [by=final] [last=5] [top=10] [until=N] [better=lower] [on_change=accept] [into=DIR]

  out        the folder of runs (default runs)
  metric     a column of the evaluations; use delay to compare across rewards
  by         final (default): each run's last evaluations; average: all of them, which rewards fast learning
  last       how many evaluations make the final score
  until      compare at this episode, or step; by default where the smallest finished budget ends
  better     higher or lower, for a metric of your own
  top        how many settings to print; the CSV file has them all
  on_change  split (default) keeps runs of different training code apart; accept averages them, and says so
  into       where the table and the sensitivity plot go (default DIR/figures)
"""

import sys
from typing import Literal

import pandas as pd

from tlcrl.analysis import metrics, statistics
from tlcrl.analysis.chart import Chart, Layout
from tlcrl.analysis.gallery import Gallery
from tlcrl.analysis.grouping import Pool, Scene, split_scenes
from tlcrl.analysis.labels import differing_keys, is_minor, slug
from tlcrl.analysis.overrides import overrides_of
from tlcrl.analysis.ranking import Ranking, rank, sensitivity
from tlcrl.analysis.records import read_runs
from tlcrl.analysis.spec import Spec, require_metrics
from tlcrl.analysis.tables import Table, with_margin
from tlcrl.commands.arguments import parse
from tlcrl.commands.figures import Source
from tlcrl.config.schema import Count, checked
from tlcrl.errors import DamagedError, UserError

_MOST_KEYS = 12  # in the sensitivity plot


@checked
class Arguments(Source):
    metric: str = "return"
    by: Literal["final", "average"] = "final"
    last: Count = Spec.last
    top: Count = 10
    until: Count | None = None
    better: Literal["higher", "lower"] | None = None


def main(argv: list[str]) -> int:
    arguments = parse(Arguments, argv)
    runs = read_runs(arguments.out, accept_changes=arguments.on_change == "accept")
    require_metrics([arguments.metric], runs)
    spec = Spec(
        name="rank", metric=(arguments.metric,), last=arguments.last, until=arguments.until, better=arguments.better
    )
    if not spec.direction(arguments.metric):
        raise UserError(
            f"metric={arguments.metric}: tlcrl cannot know which is better. Add better=higher or better=lower."
        )
    scenes = split_scenes(runs, [arguments.metric])
    rankings = [(scene, *rank(scene.runs, spec, arguments.by)) for scene in scenes]
    if any(ranking for _, ranking, _ in rankings):
        with arguments.gallery() as gallery:
            for scene, ranking, notes in rankings:
                if ranking:
                    _report(gallery, scene, ranking, notes, arguments)
    for scene, _, notes in rankings:
        for note in notes:
            print(f"{scene.title}: {note}", file=sys.stderr)
    if not any(ranking for _, ranking, _ in rankings):
        raise UserError(
            f"No finished run in {arguments.out} has evaluations of {arguments.metric}. "
            f"Ranking needs eval.every above 0; `tlcrl status out={arguments.out}` shows what has finished."
        )
    if len(scenes) > len(split_scenes(runs, ())):
        print("Returns under different rewards are ranked apart. Add metric=delay to compare them.", file=sys.stderr)
    return 0


def _report(gallery: Gallery, scene: Scene, ranking: Ranking, notes: list[str], arguments: Arguments) -> None:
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
    name = slug(arguments.metric)
    print(gallery.files_of(gallery.add(f"rank-{name}", scene, Table(numbers, text, notes))))
    if keys:
        caption = f"Each dot is a setting's mean over seeds on {method}, with its 95% interval. The star is the best."
        layout = Layout(
            chart="scatter", width=Spec.width, columns=3 if len(keys) != 4 else 2, title=scene.title, caption=caption
        )
        series = [entry for key in keys[:_MOST_KEYS] for entry in sensitivity(ranking, key, arguments.metric)]
        print(gallery.files_of(gallery.add(f"sensitivity-{name}", scene, Chart(layout, series))))
    winner = next(iter(ranking))
    print(f"The winner's overrides:\n{_overrides(winner)}\n")
    learner = next((pool for pool in ranking if pool.learns), winner)
    if learner is not winner:
        print(f"The best learner's overrides:\n{_overrides(learner)}\n")


def _overrides(pool: Pool) -> str:
    try:
        return overrides_of(pool.runs[0])
    except DamagedError as fault:
        return f"unknown, as {fault}"
