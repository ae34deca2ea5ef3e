"""What compress gains and costs: python benchmarks/compress.py [FILE...]

The model is fitted to four fifths of the rows, and compressed with those. The other fifth are the new rows.
Each figure is the median over several values of random_state.
"""

import argparse
import time
import warnings
from collections.abc import Callable

import numpy as np
from cases import Case, add_case_arguments, chosen_cases
from sklearn.base import is_regressor
from sklearn.metrics import accuracy_score, r2_score

import fastsmo

SEEDS = 5


def measure(case: Case, seed: int, n_jobs: int | None, clock: Callable[[], float]) -> list[float]:
    new, given = np.split(np.random.default_rng(seed).permutation(len(case.y)), [len(case.y) // 5])
    X = case.X[given]
    y = case.y[given]
    model = case.estimator(fastsmo).set_params(n_jobs=n_jobs)
    started = clock()
    model.fit(X, y)
    fitted = clock()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "compress found no model")
        small = fastsmo.compress(model, X, random_state=seed, verbose=False)
    fits = (clock() - fitted) / (fitted - started)
    report = small.compression_
    score = r2_score if is_regressor(model) else accuracy_score
    return [*report[:3], score(model.predict(case.X[new]), small.predict(case.X[new])), fits]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_case_arguments(parser)
    parser.add_argument("--one-thread", action="store_true", help="CPU time on one thread, for a busy machine")
    options = parser.parse_args()
    timing = (1, time.process_time) if options.one_thread else (None, time.perf_counter)

    print(f"| Data | Vectors | Compressed | Gain | Agreement reported | On new rows | Time, in fits |\n{'|---' * 7}|")
    for case in chosen_cases(options):
        before, after, reported, found, fits = np.median([measure(case, k, *timing) for k in range(SEEDS)], axis=0)
        sizes = f"{before:,.0f} | {after:,.0f} | {before / after:.1f}×"
        print(f"| {case.name} | {sizes} | {reported:.2%} | {found:.2%} | {fits:.1f} |", flush=True)


if __name__ == "__main__":
    main()
