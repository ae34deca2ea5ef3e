"""Times SVCCV against GridSearchCV on 10 values of C, 5 of gamma and 5 folds.

python benchmarks/tuning.py                     8,000 generated rows
python benchmarks/tuning.py --file data.svm     8,000 rows of a file in LIBSVM's format
"""

import argparse
import time
from typing import Any

import numpy as np
from sklearn import svm
from sklearn.datasets import load_svmlight_file, make_classification
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import scale

import fastsmo

CS, GAMMAS = np.logspace(-1, 3, 10), np.logspace(-3, -1, 5)


def load(file: str | None, rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Shuffled, dense and standardised."""
    if file is None:
        X, y = make_classification(
            rows, 10, n_informative=6, n_clusters_per_class=3, weights=[0.65], flip_y=0.1, random_state=0
        )
        return scale(X), y
    X, y = load_svmlight_file(file)
    chosen = np.random.default_rng(0).permutation(len(y))[:rows]
    return scale(X[chosen].toarray()), y[chosen]


def seconds_to_fit(search: Any, X: np.ndarray, y: np.ndarray) -> float:
    started = time.perf_counter()
    search.fit(X, y)
    return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--file", help="data in LIBSVM's format (default: generated)")
    parser.add_argument("--rows", type=int, default=8000)
    parser.add_argument("--skip-sklearn", action="store_true", help="leave out scikit-learn's SVC, which takes minutes")
    arguments = parser.parse_args()
    X, y = load(arguments.file, arguments.rows)

    ours = fastsmo.SVCCV(Cs=CS, gammas=GAMMAS)
    own_time = seconds_to_fit(ours, X, y)
    print(f"{X.shape[0]} rows, {X.shape[1]} features; largest violation {ours.fold_violations_.max():.2e}")
    print(f"{'search':26} {'seconds':>8} {'ratio':>6} {'best score':>11} {'largest score difference':>25}")
    print(f"{'SVCCV':26} {own_time:8.2f} {1:6.1f} {ours.best_score_:11.4f}", flush=True)
    peers = {"fastsmo": fastsmo.SVC()} | ({} if arguments.skip_sklearn else {"sklearn": svm.SVC()})
    for name, estimator in peers.items():
        search = GridSearchCV(estimator, {"C": CS, "gamma": GAMMAS}, n_jobs=-1)
        seconds = seconds_to_fit(search, X, y)
        difference = np.abs(search.cv_results_["mean_test_score"] - ours.cv_results_["mean_test_score"]).max()
        figures = f"{seconds:8.2f} {seconds / own_time:6.1f} {search.best_score_:11.4f} {difference:25.4f}"
        print(f"{f'GridSearchCV({name}.SVC)':26} {figures}", flush=True)


if __name__ == "__main__":
    main()
