"""Times duals that are written on KernelMatrix and solve_qp against the estimators that solve the like of them.

python benchmarks/wrappers.py [--rows N] [--threads N]
"""

import argparse
from collections.abc import Callable, Iterator

import numpy as np
from cases import surface
from timing import best_time

from fastsmo import SVC, SVR, KernelMatrix, OneClassSVM, solve_qp

Job = tuple[str, Callable[[], object], Callable[[], object]]


def jobs(X: np.ndarray, y: np.ndarray, n_jobs: int | None) -> Iterator[Job]:
    """A name, the dual, and the estimator's fit."""
    ones = np.ones(len(y))
    zeros = np.zeros(len(y))
    signs = np.where(y > np.median(y), 1.0, -1.0)

    def dual(X: np.ndarray, p: np.ndarray, lower: object, upper: object, delta: float = 0) -> object:
        return solve_qp(KernelMatrix(X), p, np.ones(len(p)), lower, upper, delta=delta, n_jobs=n_jobs)

    for tau in (0.5, 0.9):
        yield (
            f"quantile {tau} against SVR(epsilon=0)",
            lambda tau=tau: dual(X, -y, 2 * (tau - 1), 2 * tau),
            lambda: SVR(epsilon=0, n_jobs=n_jobs).fit(X, y),
        )
    yield (
        "two-sided dual against SVR",
        lambda: dual(np.vstack([X, X]), np.r_[0.1 - y, -0.1 - y], np.r_[zeros, -ones], np.r_[ones, zeros]),
        lambda: SVR(n_jobs=n_jobs).fit(X, y),
    )
    yield (
        "hinge loss against SVC",
        lambda: dual(X, -signs, np.minimum(signs, 0), np.maximum(signs, 0)),
        lambda: SVC(n_jobs=n_jobs).fit(X, signs),
    )
    yield (
        "SVDD against OneClassSVM",
        lambda: dual(X, -ones / 2, 0, 10 / len(y), delta=1),
        lambda: OneClassSVM(nu=0.1, n_jobs=n_jobs).fit(X),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=20_000)
    parser.add_argument("--threads", type=int)
    arguments = parser.parse_args()
    print(f"{'':36} {'dual, s':>8} {'estimator, s':>13} {'ratio':>6}")
    for name, dual, estimator in jobs(*surface(arguments.rows), arguments.threads):
        ours, theirs = best_time(dual), best_time(estimator)
        print(f"{name:36} {ours:8.3f} {theirs:13.3f} {ours / theirs:6.2f}")


if __name__ == "__main__":
    main()
