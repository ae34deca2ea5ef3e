"""Measures device="dask" with one-thread workers on the loopback address.

race:   two workers against one thread, in wall time. It needs two idle cores.
growth: how the client's CPU time and bytes grow with rows and with workers, and an estimate for a far larger fit.
"""

import argparse
import logging
import pickle
import statistics
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest import mock

import numpy as np
from device_fits import require_audit, timed_fit, two_gaussians
from distributed import Client, LocalCluster
from timing import best_time

import fastsmo
from fastsmo._engine._runtime import Team
from fastsmo._kernels.backends import backend_for
from fastsmo._kernels.backends.cluster_tasks import RemoteBlocks
from fastsmo._kernels.backends.cluster_worker import Request
from fastsmo._kernels.kernels import RBF
from fastsmo._kernels.layout import arrange
from fastsmo._training.trips import MOST_LOCAL, TripSearch

SMALL_ROWS = 2000
LARGE_ROWS = 10_000_000
LARGE_WORKERS = 64
LINK_BYTES = 10e9 / 8  # a second
PROBE_TRIPS = 30


@contextmanager
def local_cluster(workers: int) -> Iterator[Client]:
    """Its scheduler runs in this process, so the client's CPU time includes the scheduler's."""
    options: dict[str, Any] = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": logging.ERROR}
    options["scheduler_kwargs"] = {"dashboard": False}
    with LocalCluster(n_workers=workers, threads_per_worker=1, **options) as cluster, Client(cluster) as client:
        probe(two_gaussians(100 * workers, 2)[0], 1)  # the workers import fastsmo
        yield client


def pickled_size(value: Any) -> int:
    """Without copying its arrays."""
    buffers: list[pickle.PickleBuffer] = []
    return len(pickle.dumps(value, 5, buffer_callback=buffers.append)) + sum(one.raw().nbytes for one in buffers)


@contextmanager
def counting() -> Iterator[Counter[str]]:
    """Trips, bytes, and the CPU seconds that the calling thread spends in some methods, under their names."""
    counts: Counter[str] = Counter()

    def note_send(arguments: Any, _: Any) -> None:
        counts["request bytes" if isinstance(arguments[1], Request) else "block bytes"] += pickled_size(arguments[1])

    def note_ask(arguments: Any, answers: Any) -> None:
        counts["trips"] += 1
        counts["row bytes"] += sum(len(active) for active, _ in arguments[1].values()) + pickled_size(answers)

    def watched(method: Any, note: Callable[[Any, Any], None] | None) -> Any:
        def call(*arguments: Any) -> Any:
            start = time.thread_time()
            result = method(*arguments)
            counts[method.__name__] += time.thread_time() - start
            if note is not None:
                note(arguments, result)
            return result

        return call

    methods = [(RemoteBlocks, "_send", note_send), (RemoteBlocks, "ask", note_ask), (TripSearch, "_solve", None)]
    with ExitStack() as stack:
        for owner, name, note in methods:
            stack.enter_context(mock.patch.object(owner, name, watched(getattr(owner, name), note)))
        yield counts


def probe(X: np.ndarray, trips: int = PROBE_TRIPS) -> tuple[float, float]:
    """The CPU and the wall seconds of a trip that returns a sum for each row, and has almost nothing to compute."""
    kernel = RBF(1.0)
    products = backend_for("dask").open(X, arrange(X, kernel, Team(1), centred=True))
    products.set_kernel(kernel)
    products.use_rows(np.arange(len(X)))
    products.apply(np.arange(1), np.ones(1), False)
    cpu = time.process_time()
    wall = time.perf_counter()
    for _ in range(trips):
        products.apply(np.arange(1), np.ones(1), False)
    cpu = time.process_time() - cpu
    wall = time.perf_counter() - wall
    products.close()
    return cpu / trips, wall / trips


def counted_fit(client: Client, X: np.ndarray, y: np.ndarray) -> Counter[str]:
    """Prints one line of the table of growth."""
    before = sum(client.run(time.process_time).values())
    with counting() as counts:
        process = time.process_time()
        thread = time.thread_time()
        model = timed_fit(X, y, "dask", n_jobs=1).model
        process = time.process_time() - process
        thread = time.thread_time() - thread
    counts["workers"] = sum(client.run(time.process_time).values()) - before
    counts["support"] = len(model.support_)
    counts["subproblems"] = counts["_solve"]
    counts["by row"] = thread - counts["_solve"] - counts["ask"]
    counts["dask"] = process - thread + counts["ask"]
    seconds = " | ".join(f"{counts[name]:.2f}" for name in ("workers", "subproblems", "by row", "dask"))
    sent = (counts["block bytes"] + counts["request bytes"]) / 1e6
    print(f"| {len(X):,} | {len(client.nthreads())} | {counts['trips']} | {seconds} | {sent:.0f} |", end=" ")
    print(f"{counts['row bytes'] / 1e6:.0f} |", flush=True)
    return counts


def race(arguments: argparse.Namespace) -> None:
    X, y = two_gaussians(arguments.rows, arguments.features)
    with local_cluster(2):
        runs = []
        for _ in range(arguments.repeats):
            local = timed_fit(X, y, "cpu", n_jobs=1)
            with counting() as counts:
                remote = timed_fit(X, y, "dask")
            runs.append((local.seconds, remote.seconds, timed_fit(X, y, "dask", n_jobs=1).seconds))
        one, two, modest = map(statistics.median, zip(*runs, strict=True))
        print(f"\n{len(X):,} x {X.shape[1]}, {len(remote.model.support_):,} support vectors, {counts['trips']} trips")
        print(f"The last run:\n  one thread  {local}\n  two workers {remote}")
        print(f"Medians of {len(runs)}:\n  one thread {one:.2f} s\n  two workers {two:.2f} s, {one / two:.2f}x")
        print(f"  two workers, with n_jobs=1 on the client {modest:.2f} s, {one / modest:.2f}x")
        print(f"Audited violation: {require_audit(remote, X, y):.1e}")

        few = X[:SMALL_ROWS], y[:SMALL_ROWS]
        here, there = best_time(lambda: timed_fit(*few, "cpu", 1)), best_time(lambda: timed_fit(*few, "dask", 1))
        print(f"{SMALL_ROWS:,} rows: {1e3 * here:.1f} ms with device='cpu', {1e3 * there:.1f} ms with 'dask'")


def growth(arguments: argparse.Namespace) -> None:
    sizes = sorted(arguments.rows)
    cluster_sizes = sorted({2, *arguments.workers})
    print("\nSeconds are CPU time.")
    print("| Rows | Workers | Trips | Workers, s | Subproblems, s | Other work, s | Dask, s | MB sent | MB by row |")
    empty = {}
    for workers in cluster_sizes:
        with local_cluster(workers) as client:
            empty[workers] = probe(two_gaussians(100 * workers, 2)[0])
            if workers > 2:
                counted_fit(client, *two_gaussians(sizes[0], arguments.features))
                continue
            for rows in sizes:
                X, y = two_gaussians(rows, arguments.features)
                counts = counted_fit(client, X, y)
            byte_seconds = max(probe(X[:, :2].copy())[0] - empty[2][0], 0) / (4 * len(X))
    print("An empty trip, CPU ms by workers:", {workers: round(1e3 * cpu, 1) for workers, (cpu, _) in empty.items()})
    print(f"With two it takes {1e3 * empty[2][1]:.0f} ms. A byte of sums takes {1e9 * byte_seconds:.1f} ns of CPU.")

    start = time.process_time()
    local = timed_fit(X, y, "cpu", n_jobs=1).model
    alone = time.process_time() - start
    start = time.process_time()
    local.decision_function(X[:20_000].astype(np.float64))
    exact_pass = (time.process_time() - start) * len(X) / 20_000
    print(f"{len(X):,} rows on one thread: {alone:.1f} s. Every sum in float64: {exact_pass:.1f} s.")

    # The same share of the rows are support vectors, so s times the rows make s times the trips, on s times the rows.
    s = LARGE_ROWS / len(X)
    trips = counts["trips"] * s
    through_client = (counts["block bytes"] + counts["request bytes"]) * s + counts["row bytes"] * s**2
    between_workers = counts["request bytes"] * s * LARGE_WORKERS
    parts = {
        "products": counts["workers"] * s**2 / LARGE_WORKERS,
        "subproblems": counts["subproblems"] * s,
        "the client's other work": counts["by row"] * s**2,
        "tasks": trips * (empty[2][1] + empty[cluster_sizes[-1]][0] / cluster_sizes[-1] * LARGE_WORKERS),
        "the client's bytes": through_client * byte_seconds,
        "network": (through_client + between_workers) / LINK_BYTES,
    }
    print(f"\nESTIMATE, not a measurement: {LARGE_ROWS:,} rows on {LARGE_WORKERS} workers, in {trips:,.0f} trips")
    if TripSearch.size_for(len(X)) < MOST_LOCAL:
        print("  Subproblems still grow at this size, so it is not to be trusted. Measure more rows.")
    for name, seconds in parts.items():
        print(f"  {name}: {seconds / 60:.2f} min")
    total = sum(parts.values())
    one = alone * s**2
    print(f"  In all {total / 60:.1f} min, against {one / 60:.0f} on one thread: {one / total:.0f}x")
    total = total + exact_pass * s**2 / LARGE_WORKERS
    one = one + exact_pass * s**2
    print(f"  With every sum made again in float64: {total / 60:.1f} min against {one / 60:.0f}: {one / total:.0f}x")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--features", type=int, default=40)
    commands = parser.add_subparsers(required=True)
    racing = commands.add_parser("race")
    growing = commands.add_parser("growth")
    racing.add_argument("--rows", type=int, default=150_000)
    racing.add_argument("--repeats", type=int, default=5)
    racing.set_defaults(run=race)
    growing.add_argument("--rows", type=int, nargs="+", default=[150_000, 400_000, 800_000])
    growing.add_argument("--workers", type=int, nargs="+", default=[4, 8, 16], help="on the fewest rows")
    growing.set_defaults(run=growth)
    arguments = parser.parse_args()
    fastsmo.show_config()
    arguments.run(arguments)


if __name__ == "__main__":
    main()
