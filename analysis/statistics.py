"""The estimates behind figures and tables. Each value in a sample comes from one seed."""

import warnings
from collections.abc import Sequence

import numpy as np
import scipy  # which loads `stats`, half a second's work, only when a table needs it

from tlcrl.analysis.records import Trace

_CONFIDENCE = 0.95
_RESAMPLES = 2000
_MOST_POINTS = 200  # of a curve that has to be interpolated


def moving_average(x: np.ndarray, y: np.ndarray, window: int) -> np.ndarray:
    """The mean of each point and those before it, up to `window` of them. The one before training stands apart."""
    trained = y[x > 0]
    if window == 1 or not len(trained):
        return y
    window = min(window, len(trained))
    means = np.convolve(trained, np.ones(window))[: len(trained)] / np.minimum(np.arange(1, len(trained) + 1), window)
    return np.concatenate([y[x <= 0], means])


def align(traces: Sequence[Trace]) -> tuple[np.ndarray, np.ndarray]:
    """Put all runs on one axis, as far as the shortest goes. Gives [points] and [runs, points]."""
    axis = traces[0][0]
    if all(np.array_equal(x, axis) for x, _ in traces):
        return axis, np.array([y for _, y in traces])
    end = min(x[-1] for x, _ in traces)
    start = min(end, max(x[0] for x, _ in traces))
    axis = np.unique(np.linspace(start, end, min(_MOST_POINTS, max(2, *(len(x) for x, _ in traces)))))
    return axis, np.array([np.interp(axis, x, y) for x, y in traces])


def half_width(sample: np.ndarray, band: str = "ci95") -> np.ndarray:
    """Of the band around the mean over axis 0: one standard error, or Student's interval. One seed has none."""
    seeds = len(sample)
    if seeds < 2 or band == "none":
        return np.full(sample.shape[1:], np.nan)
    error = sample.std(axis=0, ddof=1) / np.sqrt(seeds)
    return error if band == "sem" else error * scipy.special.stdtrit(seeds - 1, (1 + _CONFIDENCE) / 2)


def difference_half_width(sample: np.ndarray, other: np.ndarray) -> float:
    """Of Welch's interval for the difference of two means."""
    if min(len(sample), len(other)) < 2:
        return np.nan
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # a fixed cycle's seeds are all alike
        low, high = scipy.stats.ttest_ind(sample, other, equal_var=False).confidence_interval(_CONFIDENCE)
    return float(high - low) / 2


def interquartile_mean(sample: np.ndarray, axis: int = 0) -> np.ndarray:
    return scipy.stats.trim_mean(sample, 0.25, axis=axis)


def bootstrap_interval(sample: np.ndarray) -> tuple[float, float]:
    """The percentile interval of the interquartile mean. It is the same each time, in any order of the seeds."""
    if len(sample) < 2:
        return np.nan, np.nan
    result = scipy.stats.bootstrap(
        (np.sort(sample),),
        interquartile_mean,
        n_resamples=_RESAMPLES,
        confidence_level=_CONFIDENCE,
        method="percentile",
        vectorized=True,
        rng=0,
    )
    return tuple(result.confidence_interval)


def across_tasks(samples: Sequence[np.ndarray]) -> tuple[float, float, float]:
    """The interquartile mean of the tasks' means, and its percentile interval from drawing each task's seeds anew."""
    middle = float(interquartile_mean(np.array([sample.mean() for sample in samples])))
    if all(len(sample) < 2 for sample in samples):
        return middle, np.nan, np.nan
    rng = np.random.default_rng(0)
    means = np.array([rng.choice(np.sort(sample), (_RESAMPLES, len(sample))).mean(axis=1) for sample in samples])
    low, high = np.quantile(interquartile_mean(means), [(1 - _CONFIDENCE) / 2, (1 + _CONFIDENCE) / 2])
    return middle, low, high


def probability_of_improvement(sample: np.ndarray, other: np.ndarray) -> float:
    """The chance that a random seed of `sample` scores above one of `other`. A tie counts half."""
    return float((np.sign(sample[:, None] - other).mean() + 1) / 2)


def final_scores(traces: Sequence[Trace], last: int) -> np.ndarray:
    """Each run's mean over its last points, without the evaluation before training if there are others."""
    return np.array([_trained(x, y)[-last:].mean() for x, y in traces])


def average_scores(traces: Sequence[Trace]) -> np.ndarray:
    return np.array([_trained(x, y).mean() for x, y in traces])


def fluctuation(traces: Sequence[Trace]) -> float:
    """The mean absolute change from point to point in the second half of training."""
    changes = [np.abs(np.diff(y[x >= x[-1] / 2])) for x, y in traces]
    return float(np.mean([change.mean() for change in changes])) if all(map(len, changes)) else np.nan


def most_of_the_way(start: float, end: float) -> float:
    return start + 0.9 * (end - start)


def first_reaching(x: np.ndarray, y: np.ndarray, threshold: float) -> float:
    reached = x[y >= threshold]
    return reached[0] if len(reached) else np.nan


def first_staying(x: np.ndarray, y: np.ndarray, threshold: float) -> float:
    """Where `y` reaches the threshold for good."""
    return first_reaching(x, np.minimum.accumulate(y[::-1])[::-1], threshold)


def area(x: np.ndarray, y: np.ndarray, start: float, end: float) -> float:
    """Under the curve through the points, which holds its first value before the first of them."""
    knots = np.concatenate([[start], x[(x > start) & (x < end)], [end]])
    return float(np.trapezoid(np.interp(knots, x, y), knots))


def _trained(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return y[x > 0] if x[-1] > 0 else y
