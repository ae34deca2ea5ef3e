"""Races two one-thread Dask workers against one thread, and estimates a far larger fit from what a round costs."""

import argparse
import logging
import statistics
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any
from unittest import mock

import numpy as np
from device_fits import TimedFit, require_audit, timed_fit, two_gaussians
from distributed import Client, LocalCluster
from timing import best_time

import fastsmo
from fastsmo._engine._runtime import Team
from fastsmo._kernels.backends import backend_for
from fastsmo._kernels.backends.cluster_crew import Crew
from fastsmo._kernels.kernels import RBF
from fastsmo._kernels.layout import arrange

WORKERS, SMALL_ROWS = 2, 2000
LARGE_ROWS, LARGE_WORKERS, LARGE_THREADS = 10_000_000, 64, (1, 8)
LINK_BYTES = 10e9 / 8  # a second, to and from the client


@dataclass
class Traffic:
    rounds: int = 0
    seconds: float = 0  # that the client waited
    shared: int = 0  # bytes that every worker is sent
    own: int = 0  # bytes that go to or come from one worker: active rows, and sums


@contextmanager
def counting_traffic() -> Iterator[Traffic]:
    traffic, ask = Traffic(), Crew.ask

    def counted(crew: Crew, numbers: Any, arguments: Any) -> Any:
        sent, start = [], time.perf_counter()

        def noted(number: int, is_new: bool) -> Any:
            sent.append(arguments(number, is_new))
            return sent[-1]

        answers = ask(crew, numbers, noted)
        traffic.rounds += 1
        traffic.seconds += time.perf_counter() - start
        traffic.shared += len(sent[0][2])
        traffic.own += sum(active.nbytes for _, active, _ in sent if active is not None)
        traffic.own += sum(sums.nbytes for sums, _ in answers.values())
        return answers

    with mock.patch.object(Crew, "ask", counted):
        yield traffic


def empty_round_seconds(X: np.ndarray) -> float:
    """The median time of a round in which every worker has almost nothing to compute."""
    kernel, times = RBF(1.0), []
    products = backend_for("dask").open(X, arrange(X, kernel, Team(1), centred=True))
    products.set_kernel(kernel)
    products.use_rows(np.arange(len(X)))
    for _ in range(200):
        start = time.perf_counter()
        products.apply(np.arange(1), np.ones(1), False)
        times.append(time.perf_counter() - start)
    products.close()
    return statistics.median(times)


def estimate(X: np.ndarray, local: TimedFit, remote: TimedFit, traffic: Traffic, overhead: float) -> None:
    """With the same share of support vectors, rounds grow as the rows do, and so does each round's work on them."""
    growth, phases = LARGE_ROWS / len(X), remote.phases
    products = local.phases["updates"] + local.phases["certificate"]
    by_row = phases["selection"] + max(phases["updates"] + phases["certificate"] - traffic.seconds, 0)
    moved = X.nbytes * growth + traffic.shared * growth * LARGE_WORKERS + traffic.own * growth**2
    fixed = {
        "the client's own work": by_row * growth**2 + (phases["tiles"] + phases["steps"]) * growth,
        "messages": traffic.rounds * growth * LARGE_WORKERS * overhead / WORKERS,
        f"{moved / 1e9:,.0f} GB at 10 Gbit/s": moved / LINK_BYTES,
    }
    print(f"\nESTIMATE, not a measurement: {LARGE_ROWS:,} x {X.shape[1]} in {traffic.rounds * growth:,.0f} rounds")
    print(f"  one thread alone: {local.seconds * growth**2 / 60:,.0f} min")
    for threads in LARGE_THREADS:
        parts = {"products": products * growth**2 / (LARGE_WORKERS * threads), **fixed}
        details = ", ".join(f"{name} {seconds / 60:.1f}" for name, seconds in parts.items())
        print(f"  {LARGE_WORKERS} workers of {threads} thread(s): {sum(parts.values()) / 60:.0f} min ({details})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=150_000)
    parser.add_argument("--features", type=int, default=40)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()

    fastsmo.show_config()
    X, y = two_gaussians(arguments.rows, arguments.features)
    options: dict[str, Any] = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": logging.ERROR}
    options["scheduler_kwargs"] = {"dashboard": False}
    with LocalCluster(n_workers=WORKERS, threads_per_worker=1, **options) as cluster, Client(cluster):
        overhead = empty_round_seconds(X[:500])  # the workers also import fastsmo here
        locals_, remotes, usual = [], [], []
        for _ in range(arguments.repeats):
            locals_.append(timed_fit(X, y, "cpu", n_jobs=1))
            with counting_traffic() as traffic:
                remotes.append((timed_fit(X, y, "dask", n_jobs=1), traffic))
            usual.append(timed_fit(X, y, "dask").seconds)
        local = min(locals_, key=lambda fit: fit.seconds)
        remote, traffic = min(remotes, key=lambda pair: pair[0].seconds)
        if not traffic.rounds:
            raise SystemExit("This problem is so small that it stayed on the client.")

        print(f"\n{len(X):,} x {X.shape[1]}, {len(remote.model.support_):,} support vectors")
        print(f"  one thread  {local}\n  two workers {remote}")
        print(f"  With n_jobs=1 on the client, the workers are {local.seconds / remote.seconds:.2f} times as fast.")
        print(
            f"  With the default n_jobs they take {min(usual):.3f} s: {local.seconds / min(usual):.2f} times as fast."
        )
        print(f"  Audited violation: {require_audit(remote, X, y):.1e}")
        print(f"  {traffic.rounds} rounds; an empty one takes {1e3 * overhead:.2f} ms")
        print(f"  A round sends each worker {traffic.shared / traffic.rounds / 1e3:.0f} kB,", end=" ")
        print(f"and moves {traffic.own / traffic.rounds / 1e3:.0f} kB of sums and row numbers in all.")

        few = X[:SMALL_ROWS], y[:SMALL_ROWS]
        here, there = best_time(lambda: timed_fit(*few, "cpu", 1)), best_time(lambda: timed_fit(*few, "dask", 1))
        print(f"\n{SMALL_ROWS:,} rows: {1e3 * here:.1f} ms with device='cpu', {1e3 * there:.1f} ms with 'dask'")
    estimate(X, local, remote, traffic, overhead)


if __name__ == "__main__":
    main()
