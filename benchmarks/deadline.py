"""Scores fits that max_time ends, beside whole fits on the largest random sample that a quarter of the time allows.

With --overhead, it instead compares the CPU time of fits that finish, with and without a deadline.
"""

import argparse
import re
import statistics
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import chi2
from sklearn.base import clone
from sklearn.metrics import accuracy_score, r2_score

import fastsmo

FEATURES = 12
WAVES = 60
NOISE = 0.3
HELD_OUT = 20_000
OUTLIERS = 0.1
FIRST_ROWS, GROWTH = 2000, 2**0.5  # of the samples that are timed
OVERHEAD_RUNS = 7
AMPLE, TIGHT = 100, 1.5  # deadlines, as multiples of the fit's time


class Rows(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray


@dataclass(frozen=True)
class Case:
    name: str
    model: Any
    train: Rows
    test: Rows
    metric: Callable[..., float] = accuracy_score


class Result(NamedTuple):
    seconds: float
    rows: int
    score: float


def waves(rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Gaussian rows, and a noisy sum of plane waves on them. More rows keep improving a model of it."""
    random = np.random.default_rng(0)
    directions = random.normal(size=(FEATURES, WAVES)) * 1.3 / np.sqrt(FEATURES)
    phases = random.uniform(0, 2 * np.pi, WAVES)
    heights = random.normal(size=WAVES) * np.sqrt(2 / WAVES)
    X = random.normal(size=(rows, FEATURES))
    values = np.concatenate([np.cos(part @ directions + phases) @ heights for part in np.array_split(X, 64)])
    return X, values + NOISE * random.normal(size=rows)


def cases(rows: int, threads: int) -> Iterator[Case]:
    X, values = waves(HELD_OUT + rows)
    even = np.ones(len(X))
    uneven = np.random.default_rng(1).lognormal(-0.5, 1, len(X))

    def case(name: str, model: Any, y: np.ndarray, weights: np.ndarray = even, metric: Any = accuracy_score) -> Case:
        train = Rows(X[HELD_OUT:], y[HELD_OUT:], weights[HELD_OUT:])
        test = Rows(X[:HELD_OUT], y[:HELD_OUT], weights[:HELD_OUT])
        return Case(name, model.set_params(n_jobs=threads), train, test, metric)

    def classes(count: int) -> np.ndarray:
        return np.searchsorted(np.quantile(values, np.arange(1, count) / count), values)

    yield case("SVC", fastsmo.SVC(), classes(2))
    yield case("SVC, 8 classes, weights", fastsmo.SVC(), classes(8), uneven)
    yield case("NuSVC", fastsmo.NuSVC(nu=0.4), classes(2))
    yield case("SVR, weights", fastsmo.SVR(), values, uneven, r2_score)
    yield case("NuSVR", fastsmo.NuSVR(), values, even, r2_score)
    # By symmetry, the true boundary is the sphere that leaves out this share of the rows.
    inside = np.square(X).sum(axis=1) < chi2.isf(OUTLIERS, FEATURES)
    yield case("OneClassSVM", fastsmo.OneClassSVM(nu=OUTLIERS), np.where(inside, 1, -1))


def run(case: Case, rows: int, max_time: float | None = None) -> Result:
    """A fit on the first rows, which are in random order."""
    model = clone(case.model).set_params(max_time=max_time)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        began = time.perf_counter()
        model.fit(*(column[:rows] for column in case.train))
        seconds = time.perf_counter() - began
    subset = re.search(r"subset of ([0-9,]+) rows", " ".join(str(warning.message) for warning in caught))
    score = case.metric(case.test.y, model.predict(case.test.X), sample_weight=case.test.weights)
    return Result(seconds, int(subset[1].replace(",", "")) if subset else rows, score)


def whole_fits(case: Case, seconds: float) -> list[Result]:
    """On ever larger samples, until one takes longer than this."""
    results = [run(case, FIRST_ROWS)]
    while results[-1].seconds <= seconds and results[-1].rows < len(case.train.y):
        results.append(run(case, min(int(GROWTH * results[-1].rows), len(case.train.y))))
    return results


def rival(samples: list[Result], seconds: float) -> Result:
    """The rows and score of a whole fit that takes this long, between those that were timed."""
    times, rows, scores = np.array(samples).T
    times = np.minimum.accumulate(times[::-1])[::-1]  # noise only ever slows a fit
    at = np.log(seconds), np.log(times)
    return Result(seconds, int(np.exp(np.interp(*at, np.log(rows)))), float(np.interp(*at, scores)))


def draw_chart(curves: dict[str, list[tuple[float, Result, Result]]], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 5.4), layout="constrained")
    for axes, (name, points) in zip(figure.subplots(2, 3).flat, curves.items(), strict=True):
        deadlines, ours, rivals = zip(*points, strict=True)
        axes.plot(deadlines, [result.score for result in ours], "o-", label="max_time, on the whole table")
        axes.plot(deadlines, [result.score for result in rivals], "s--", label="a sample, in a quarter of the time")
        axes.set(title=name, xscale="log", xlabel="max_time (s)", ylabel="R²" if "SVR" in name else "accuracy")
        axes.set_xticks(deadlines, [f"{seconds:g}" for seconds in deadlines])
        axes.minorticks_off()
        axes.grid(alpha=0.3)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=2, frameon=False)
    figure.savefig(path, dpi=110)


def compare_scores(case: Case, deadlines: list[float]) -> list[tuple[float, Result, Result]]:
    print(f"\n{case.name}\n{'max_time':>10}{'took':>8}{'rows':>10}{'score':>9}{'sample rows':>13}{'score':>9}")
    samples = whole_fits(case, max(deadlines) / 4)
    points = []
    for seconds in deadlines:
        ours, theirs = run(case, len(case.train.y), seconds), rival(samples, seconds / 4)
        points.append((seconds, ours, theirs))
        print(
            f"{seconds:10g}{ours.seconds:8.2f}{ours.rows:10,}{ours.score:9.4f}{theirs.rows:13,}{theirs.score:9.4f}",
            flush=True,
        )
    return points


def compare_times(case: Case) -> None:
    def timed(max_time: float | None) -> tuple[float, float, bool]:
        """CPU and wall seconds, and whether the fit converged."""
        model = clone(case.model).set_params(max_time=max_time)
        cpu = time.process_time()
        wall = time.perf_counter()
        with warnings.catch_warnings(action="ignore"):
            model.fit(*case.train)
        return time.process_time() - cpu, time.perf_counter() - wall, model.kkt_.ok

    ratios: dict[float, list[float]] = {AMPLE: [], TIGHT: []}
    for _ in range(OVERHEAD_RUNS):
        plain, wall, _ = timed(None)
        for multiple, found in ratios.items():
            seconds, _, converged = timed(multiple * wall)
            found += [seconds / plain] if converged else []
    shown = [
        f"{multiple:g}x the time: {statistics.median(found or [np.nan]):.2f} ({len(found)} of {OVERHEAD_RUNS} finished)"
        for multiple, found in ratios.items()
    ]
    print(f"{case.name:25}{plain:7.3f} s   " + "   ".join(shown), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("deadlines", nargs="*", type=float, default=[1, 2, 4, 8], help="in seconds")
    parser.add_argument("--rows", type=int, help="default: 1,000,000, or 15,000 with --overhead")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--chart", type=Path, help="draw score against time in this file")
    parser.add_argument("--overhead", action="store_true")
    arguments = parser.parse_args()

    fastsmo.show_config()
    every_case = cases(arguments.rows or (15_000 if arguments.overhead else 1_000_000), arguments.threads)
    if arguments.overhead:
        for case in every_case:
            compare_times(case)
        return
    curves = {case.name: compare_scores(case, arguments.deadlines) for case in every_case}
    if arguments.chart:
        draw_chart(curves, arguments.chart)


if __name__ == "__main__":
    main()
