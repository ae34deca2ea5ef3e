"""Races a fit on a GPU against the same fit on every core of its host, and against ThunderSVM and cuML if installed.

It prints each fit's phases, audits every answer of ours on the CPU, and finds the size from which the GPU pays.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from importlib import import_module
from importlib.util import find_spec

import numpy as np
import torch
from device_fits import require_audit, timed_fit, two_gaussians

import fastsmo

PEERS = {"ThunderSVM": "thundersvm", "cuML": "cuml.svm"}
QUERIES = 100_000
WARM_UP_ROWS = 30_000
FEWEST_ROWS = 1000


def shape(text: str) -> tuple[int, int]:
    rows, features = text.split("x")
    return int(rows), int(features)


def seconds_of(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def race_peers(X: np.ndarray, y: np.ndarray, ours: float) -> None:
    for name, module in PEERS.items():
        if find_spec(module.partition(".")[0]) is None:
            print(f"  {name:<10} is not installed")
            continue
        peer = partial(import_module(module).SVC, kernel="rbf", C=1.0, gamma=1 / X.shape[1], tol=1e-3)
        peer().fit(X[:FEWEST_ROWS], y[:FEWEST_ROWS])
        seconds = seconds_of(partial(peer().fit, X, y))
        print(f"  {name:<10}{seconds:8.3f} s, with no certificate: {seconds / ours:.2f} times ours", flush=True)


def race(X: np.ndarray, y: np.ndarray, device: str) -> None:
    local = timed_fit(X, y, "cpu")
    print(f"  {'cpu':<10}{local}", flush=True)
    remote = timed_fit(X, y, device)
    print(f"  {device:<10}{remote}", flush=True)
    print(f"  The fit is {local.seconds / remote.seconds:.2f} times as fast on {device}.")
    violations = ", ".join(f"{require_audit(fit, X, y):.1e}" for fit in (local, remote))
    print(f"  {len(remote.model.support_):,} support vectors; audited violations {violations}")

    queries = two_gaussians(min(len(X), QUERIES), X.shape[1], seed=1)[0]
    on_cpu, on_device = (seconds_of(partial(fit.model.predict, queries)) for fit in (local, remote))
    print(f"  Predicting {len(queries):,} rows takes {on_cpu:.3f} s on cpu and {on_device:.3f} s on {device}.")
    race_peers(X, y, remote.seconds)


def find_crossing(X: np.ndarray, y: np.ndarray, device: str) -> None:
    """Doubles the rows until the device is clearly ahead. Below some size it is not used, and the two tie."""
    rows = FEWEST_ROWS
    while rows <= len(X):
        local, remote = (
            min(timed_fit(X[:rows], y[:rows], where).seconds for _ in range(2)) for where in ("cpu", device)
        )
        print(f"  {rows:>10,} rows: cpu {local:.3f} s, {device} {remote:.3f} s", flush=True)
        if local > 1.2 * remote and local > 0.02:
            print(f"  {device} pays from about {rows:,} rows.")
            return
        rows *= 2
    print(f"  {device} does not pay at these sizes.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", type=shape, default=[(200_000, 768), (1_000_000, 32)], help="as 5000x32")
    parser.add_argument("--device", default="cuda")
    arguments = parser.parse_args()

    fastsmo.show_config()
    for rows, features in arguments.shapes:
        X, y = two_gaussians(rows, features)
        timed_fit(X[:WARM_UP_ROWS], y[:WARM_UP_ROWS], arguments.device)  # starts CUDA, and compiles for this width
        name = torch.cuda.get_device_name(arguments.device) if arguments.device.startswith("cuda") else "the CPU"
        print(f"\n{rows:,} x {features}, with PyTorch {torch.__version__} on {name}")
        race(X, y, arguments.device)
        find_crossing(X, y, arguments.device)


if __name__ == "__main__":
    main()
