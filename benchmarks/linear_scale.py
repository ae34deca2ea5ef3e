"""Shows how LinearSVC's time and peak memory grow with the entries of generated text, beside scikit-learn's."""

import argparse
import importlib
from collections.abc import Iterator

import numpy as np
from cases import documents
from timing import best_time, in_fresh_process, time_and_peak

import fastsmo


def measure(module: str, rows: int) -> Iterator[tuple[int, float, int, float, float]]:
    """The entries, the fit's seconds and peak bytes, the prediction's seconds, and the primal objective."""
    X, y = documents(rows)
    model = importlib.import_module(module).LinearSVC()
    seconds, peak = time_and_peak(lambda: model.fit(X, y))
    losses = np.maximum(1 - (2 * y - 1) * model.decision_function(X), 0)
    primal = (np.square(model.coef_).sum() + model.intercept_[0] ** 2) / 2 + losses @ losses
    yield X.nnz, seconds, peak, best_time(lambda: model.predict(X)), primal


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", type=int, default=[100_000, 1_000_000])
    arguments = parser.parse_args()
    fastsmo.show_config()
    heads = f"{'fit (s)':>9}{'ns/entry':>10}{'peak MB':>9}{'predict (s)':>13}{'primal':>16}"
    print(f"\n{'':12}{'rows':>10}{'entries':>12}{heads}")
    for rows in arguments.rows:
        for module in ("fastsmo", "sklearn.svm"):
            with in_fresh_process(measure, module, rows) as next_result:
                entries, seconds, peak, predicting, primal = next_result()
            figures = f"{seconds:9.2f}{1e9 * seconds / entries:10.1f}{peak / 1e6:9.0f}{predicting:13.4f}{primal:16.4f}"
            print(f"{module:12}{rows:10,}{entries:12,}{figures}", flush=True)


if __name__ == "__main__":
    main()
