"""Fits at a large C: with operator splitting and without, on one thread and on two, and at ten times the rows."""

import argparse
from collections.abc import Iterator
from functools import partial

from cases import clusters, surface
from timing import best_time, in_fresh_process, time_and_peak

import fastsmo
from fastsmo._engine import _policy

# name: (data of so many rows, rows, model)
CASES = {
    "SVC, C = 8192": (partial(clusters, features=10), 8000, fastsmo.SVC(C=8192, gamma=0.02)),
    "SVR, C = 1000": (surface, 5000, fastsmo.SVR(C=1000, gamma=0.03)),
    "NuSVR, C = 1000": (surface, 5000, fastsmo.NuSVR(C=1000, gamma=0.03)),
}
NO_SPLITTING = {"least_split_points": 10**9}


def seconds(name: str, threads: int, policy: dict[str, float]) -> float:
    make, rows, model = CASES[name]
    X, y = make(rows)
    usual = _policy.change(**policy)
    taken = best_time(lambda: model.set_params(n_jobs=threads).fit(X, y))
    _policy.change(**usual)
    assert model.kkt_.ok
    return taken


def grown(name: str, factor: int) -> Iterator[str]:
    make, rows, model = CASES[name]
    X, y = make(factor * rows)
    taken, peak = time_and_peak(lambda: model.fit(X, y))
    assert model.kkt_.ok
    yield f"{name}, {len(y):,} rows: {taken:.2f} s, and {peak / 1e6:.0f} MB more"


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    print(f"| Case | Rows | Seconds | SMO alone | Gain | Two threads against one |\n{'|---' * 6}|")
    for name, (_, rows, _) in CASES.items():
        two = seconds(name, 2, {})
        one = seconds(name, 1, {})
        alone = seconds(name, 2, NO_SPLITTING)
        print(f"| {name} | {rows:,} | {two:.2f} | {alone:.2f} | {alone / two:.1f}× | {one / two:.2f}× |", flush=True)
    for factor in 1, 10:
        with in_fresh_process(grown, next(iter(CASES)), factor) as result:
            print(result())


if __name__ == "__main__":
    main()
