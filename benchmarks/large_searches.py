"""Grid searches whose kernel matrix does not fit cache_size: our GridSearchCV, and scikit-learn's on our SVC."""

import argparse
from collections.abc import Iterator

import numpy as np
from cases import clusters
from sklearn import model_selection
from timing import in_fresh_process, time_and_peak

import fastsmo

# name: (rows, features, classes, cache_size)
CASES = {
    "10 features": (30_000, 10, 2, 200),
    "500 features": (30_000, 500, 2, 200),
    "500 features, `cache_size=1000`": (30_000, 500, 2, 1000),
    "500 features, 10 classes": (20_000, 500, 10, 200),
}


def search(name: str, ours: bool) -> Iterator[tuple[float, int, np.ndarray]]:
    rows, features, classes, cache_size = CASES[name]
    X, y = clusters(rows, features, classes)
    grid = {"C": [1, 10, 100], "gamma": [0.2 / features, 0.6 / features]}
    tool = (fastsmo if ours else model_selection).GridSearchCV(fastsmo.SVC(cache_size=cache_size), grid)
    yield *time_and_peak(lambda: tool.fit(X, y)), tool.cv_results_["mean_test_score"]


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    print(f"| Case | Rows | Seconds | scikit-learn's tool | Gain | Extra memory (MB) |\n{'|---' * 6}|")
    for name, (rows, *_) in CASES.items():
        with in_fresh_process(search, name, True) as result:
            ours, peak, scores = result()
        with in_fresh_process(search, name, False) as result:
            theirs, _, their_scores = result()
        assert np.abs(scores - their_scores).max() < 1e-3
        print(
            f"| {name} | {rows:,} | {ours:.1f} | {theirs:.1f} | {theirs / ours:.1f}× | {peak / 1e6:.0f} |", flush=True
        )


if __name__ == "__main__":
    main()
