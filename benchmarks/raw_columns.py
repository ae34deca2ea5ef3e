"""Times linear models on generated tables with raw columns, beside scikit-learn's, and compares primal objectives."""

import warnings
from functools import partial

import numpy as np
import scipy.sparse as sp
from sklearn import svm
from timing import best_time

import fastsmo

LOSSES = {
    "squared_hinge": "LinearSVC",
    "hinge": "LinearSVC",
    "squared_epsilon_insensitive": "LinearSVR",
    "epsilon_insensitive": "LinearSVR",
}


def with_times(random: np.random.Generator, rows: int = 20_000) -> tuple[np.ndarray, np.ndarray]:
    """Ten standardised columns, Unix times and amounts."""
    X = random.normal(size=(rows, 12))
    y = X @ random.normal(size=12) + random.normal(size=rows)
    return np.c_[X[:, :10], 1.7e9 + 3e7 * X[:, 10], 1e7 * np.exp(X[:, 11] / 2)], y


def one_hot(random: np.random.Generator, rows: int = 12_000) -> tuple[sp.csr_matrix, np.ndarray]:
    """Ten categories of 300 levels, an age and a year."""
    shares = np.arange(1, 301) ** -0.7
    levels = random.choice(300, (rows, 10), p=shares / shares.sum()) + 300 * np.arange(10)
    hot = sp.csr_matrix((np.ones(levels.size), levels.ravel(), 10 * np.arange(rows + 1)))
    raw = np.c_[random.integers(18, 90, rows), random.integers(1990, 2025, rows)]
    y = hot @ random.normal(0, 0.7, hot.shape[1]) + (raw - [50, 2007]) @ [0.07, 0.1] + random.normal(size=rows)
    return sp.hstack([hot, raw], format="csr"), y


def primal(model: svm.LinearSVC | svm.LinearSVR, X: np.ndarray, y: np.ndarray) -> float:
    w = np.append(model.coef_, model.intercept_)
    outputs = X @ w[:-1] + w[-1]
    losses = np.maximum(1 - y * outputs, 0) if model.loss.endswith("hinge") else np.abs(y - outputs)
    return float(w @ w / 2 + (losses ** (1 + model.loss.startswith("squared"))).sum())


def main() -> None:
    fastsmo.show_config()
    warnings.filterwarnings("ignore", module="sklearn")
    print(
        "\n| Table | Loss | fastsmo | scikit-learn | Its objective over ours | Certified |\n|---|---|---|---|---|---|"
    )
    for table in (with_times, one_hot):
        X, values = table(np.random.default_rng(0))
        for loss, name in LOSSES.items():
            y = np.sign(values) if name == "LinearSVC" else values
            ours, theirs = (getattr(library, name)(loss=loss, random_state=0) for library in (fastsmo, svm))
            times = " | ".join(f"{1e3 * best_time(partial(model.fit, X, y)):.0f} ms" for model in (ours, theirs))
            ratio = primal(theirs, X, y) / primal(ours, X, y)
            print(f"| {table.__name__} | `{loss}` | {times} | {ratio:.2f} | {ours.kkt_.ok} |", flush=True)


if __name__ == "__main__":
    main()
