"""Learning curves: the mean over seeds, with a band."""

from collections.abc import Sequence

import numpy as np

from tlcrl.analysis import metrics
from tlcrl.analysis.chart import Chart, Layout, Series, points
from tlcrl.analysis.grouping import Pool, Scene, demand_notes, kind_for, panel_of, pool_notes, traces_of
from tlcrl.analysis.levelling import axis_for
from tlcrl.analysis.palette import Palette
from tlcrl.analysis.records import Trace
from tlcrl.analysis.spec import Spec
from tlcrl.analysis.statistics import align, average_scores, half_width, moving_average

_BANDS = {"ci95": "95% confidence intervals of the mean", "sem": "one standard error of the mean"}
_ROWS = {"eval": "Evaluations", "train": "Training episodes"}


def curves(scene: Scene, pools: list[Pool], spec: Spec, palette: Palette) -> Chart | None:
    axis = "env_step" if spec.source_cost else axis_for(scene.runs, spec.x)
    kinds = {metric: kind_for(scene.runs, metric, spec.rows) for metric in spec.metric}
    traces = {metric: traces_of(pools, kind, metric, axis) for metric, kind in kinds.items()}
    traces = {metric: found for metric, found in traces.items() if found}
    if not traces:
        return None
    notes = []
    leading = next(iter(traces))
    if silent := [pool.label for pool in pools if pool.learns and pool not in traces[leading]]:
        who = " / ".join(silent) if len(silent) <= 3 else f"{len(silent)} settings"
        notes.append(f"{who}: no {_ROWS[kinds[leading]].lower()} with {leading}.")
    ranked = _best_first(traces[leading], spec.direction(leading))
    pools = _without_crowding(pools, ranked, spec.most, notes, is_ranked=bool(spec.direction(leading)))
    looks = palette.looks(pools, spec.colours)

    series = []
    for metric, found in traces.items():
        sign = spec.direction(metric)
        reach = max(x[-1] for each in found.values() for x, _ in each)
        extremes = [pool for pool in _best_first(found, sign) if sign and pool.learns and pool in pools]
        for panel, members, band in _panels([pool for pool in pools if pool in found], extremes, spec):
            for pool in members:
                costs = [run.source_cost * spec.source_cost for run in pool.runs]
                # The moving average comes first, since it tells the evaluation before training by its x of 0.
                x, raw = align([(x + cost, y) for (x, y), cost in zip(found[pool], costs, strict=True)])
                pairs = zip(found[pool], costs, strict=True)
                sample = align([(x + cost, moving_average(x, y, spec.smooth)) for (x, y), cost in pairs])[1]
                if len(x) == 1 and not pool.learns and reach > x[0]:  # one evaluation says all: draw it as a level
                    x, sample, raw = np.array([x[0], reach]), sample.repeat(2, axis=1), raw.repeat(2, axis=1)
                line = points(x, sample.mean(axis=0), half_width(sample, band))
                series.append(
                    Series(
                        metric=metric,
                        panel=panel,
                        label=pool.label,
                        seeds=len(sample),
                        x_label=metrics.title(axis) + (", source included" if spec.source_cost else ""),
                        y_label=metrics.title(metric),
                        colour=looks[pool.label][0],
                        line=looks[pool.label][1],
                        points=line.assign(raw=raw.mean(axis=0)),
                    )
                )
    notes += pool_notes(pools) + demand_notes(pools, kinds.values())
    exact = {pool.label for pool in pools if pool.is_exact}
    if spec.band != "none" and (single := {entry.label for entry in series if entry.seeds == 1} - exact):
        everyone = len(single) == len({entry.label for entry in series})
        notes.insert(0, "One seed, so no band." if everyone else "Lines with one seed have no band.")
    caption = " ".join([_method(series, {kinds[metric] for metric in traces}, spec), *notes])
    panels = len({entry.panel for entry in series})
    fitting = max(1, int(spec.width / 2.2))
    y_min, y_max = spec.y_limits or (None, None)
    layout = Layout(
        chart="curves",
        width=spec.width,
        columns=min(fitting, panels if panels > 1 else len(traces)),
        y_scale=spec.y_scale,
        y_min=y_min,
        y_max=y_max,
        title=scene.title if spec.title is None else spec.title,
        caption=caption if spec.caption else "",
    )
    return Chart(layout, series, notes)


def _best_first(traces: dict[Pool, list[Trace]], sign: int) -> list[Pool]:
    """By the average over training, as far as all learners have come."""
    end = min((x[-1] for pool, found in traces.items() if pool.learns for x, _ in found), default=np.inf)

    def score(pool: Pool) -> float:
        shared = [(x[x <= max(end, x[0])], y[x <= max(end, x[0])]) for x, y in traces[pool]]
        return sign * average_scores(shared).mean()

    return sorted(traces, key=score, reverse=True)


def _without_crowding(
    pools: list[Pool], ranked: list[Pool], most: int, notes: list[str], *, is_ranked: bool
) -> list[Pool]:
    """Of too many lines, keep the best, and the worst to show the range."""
    for learns, noun in ((True, "learners"), (False, "baselines")):
        labels = list(dict.fromkeys(pool.label for pool in ranked if pool.learns == learns))
        if len(labels) > most:
            hidden = set(labels[most - 1 : -1])
            pools = [pool for pool in pools if pool.label not in hidden]
            chosen = f"the best {most - 1} and the worst" if is_ranked else most
            notes.append(f"Of {len(labels)} {noun}, {chosen} are drawn.")
    return pools


def _panels(pools: list[Pool], ranked: list[Pool], spec: Spec) -> list[tuple[str, list[Pool], str]]:
    """The title, lines and band of each panel. A pool without the panels' keys appears in all of them."""
    titles = [title for title in dict.fromkeys(panel_of(pool.runs[0], spec) for pool in pools) if title] or [""]
    panels = []
    for title in titles:
        members = [pool for pool in pools if panel_of(pool.runs[0], spec) in (title, "")]
        learners = [pool for pool in ranked if pool in members]
        if spec.best_worst and len(learners) > 1:
            prefix = f"{title}: " if title else ""
            panels.append((f"{prefix}All agents", members, "none"))
            panels.append((f"{prefix}Best and worst learner", [learners[0], learners[-1]], spec.band))
        else:
            panels.append((title, members, spec.band))
    return panels


def _method(series: Sequence[Series], kinds: set[str], spec: Spec) -> str:
    fewest, most = min(entry.seeds for entry in series), max(entry.seeds for entry in series)
    parts = [" and ".join(_ROWS[kind] for kind in sorted(kinds)).capitalize()]
    parts.append(f"moving average of {spec.smooth}" if spec.smooth > 1 else "not smoothed")
    if most > 1:
        parts.append(f"mean of {most} seeds" if fewest == most else f"mean of {fewest} to {most} seeds")
    bands = f" Bands: {_BANDS[spec.band]}." if most > 1 and spec.band != "none" else ""
    dots = " Dots are the values before smoothing." * (spec.smooth > 1)
    return f"{', '.join(parts)}.{bands}{dots} The legend gives each line's last value before smoothing."
