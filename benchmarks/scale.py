"""Shows how a fit's time and peak memory grow with the rows. It reads /proc, so it needs Linux.

Time should follow rows x support vectors. Extra memory, beside the model, must stay within
cache_size + half of float64 X + 500 bytes a row + 40 MB.
"""

import argparse
import sys
from collections.abc import Iterator

import numpy as np
from cases import Table
from timing import in_fresh_process, time_and_peak

import fastsmo

MB = 1e6
CLASS_DISTANCE = 4.2  # in standard deviations; leaves about 5% of the rows as support vectors


def two_gaussians(rows: int, features: int) -> Table:
    X, y = np.random.default_rng(0).normal(size=(rows, features)), np.arange(rows) % 2
    X[:, 0] += CLASS_DISTANCE * y
    return X, y


def measure(rows: int, features: int, cache_size: float) -> Iterator[tuple[float, int, int]]:
    """The fit's seconds, its support vectors, and its peak bytes beside the model."""
    X, y = two_gaussians(rows, features)
    model = fastsmo.SVC(gamma=0.1 / features, cache_size=cache_size)
    seconds, peak = time_and_peak(lambda: model.fit(X, y))
    if model.fit_status_:
        raise RuntimeError(f"The fit is not optimal: {model.kkt_}")
    model_bytes = sum(part.nbytes for part in (model.support_vectors_, model.dual_coef_, model.support_))
    yield seconds, len(model.support_), peak - model_bytes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", type=int, default=[10_000, 100_000, 1_000_000])
    parser.add_argument("--features", type=int, default=10)
    parser.add_argument("--cache-size", type=float, default=200, help="in MiB")
    arguments = parser.parse_args()

    fastsmo.show_config()
    print(f"\n{'rows':>10}{'support':>9}{'share':>7}{'seconds':>9}{'ns/(n x SV)':>13}{'extra MB':>10}{'bound MB':>10}")
    within_bound = True
    for rows in arguments.rows:
        with in_fresh_process(measure, rows, arguments.features, arguments.cache_size) as next_result:
            seconds, support, extra = next_result()
        bound = arguments.cache_size * 2**20 + 4 * rows * arguments.features + 500 * rows + 40 * MB
        within_bound &= extra <= bound
        print(
            f"{rows:10,}{support:9,}{support / rows:7.1%}{seconds:9.3f}{1e9 * seconds / (rows * support):13.2f}"
            f"{extra / MB:10.1f}{bound / MB:10.1f}",
            flush=True,
        )
    if not within_bound:
        sys.exit("A fit used more memory than the bound allows.")


if __name__ == "__main__":
    main()
