"""What the benchmarks of the GPU and of the cluster share: their data, and a fit that is timed by phase."""

import time
from typing import Any, NamedTuple

import numpy as np

import fastsmo

PHASES = ("selection", "tiles", "steps", "updates", "certificate")
CLASS_DISTANCE = 3.6  # in standard deviations; leaves about a tenth of the rows as support vectors


def two_gaussians(rows: int, features: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """In float32, which is all that some peers take."""
    X, y = np.random.default_rng(seed).standard_normal((rows, features), np.float32), np.arange(rows) % 2
    X[:, 0] += CLASS_DISTANCE * y
    return X, y


class _WatchedSVC(fastsmo.SVC):
    def _train(self, *arguments: Any) -> Any:
        solutions = super()._train(*arguments)
        self.work = np.concatenate(solutions.work)
        return solutions


class TimedFit(NamedTuple):
    model: fastsmo.SVC
    seconds: float
    phases: dict[str, float]  # seconds

    def __str__(self) -> str:
        phases = {**self.phases, "the rest": self.seconds - sum(self.phases.values())}
        return f"{self.seconds:8.3f} s: " + ", ".join(f"{name} {seconds:.2f}" for name, seconds in phases.items())


def timed_fit(X: np.ndarray, y: np.ndarray, device: str, n_jobs: int | None = None) -> TimedFit:
    """An RBF SVC with C = 1 and gamma = 1 / features. It raises unless the fit is certified."""
    model = _WatchedSVC(gamma="auto", device=device, n_jobs=n_jobs)
    start = time.perf_counter()
    model.fit(X, y)
    seconds = time.perf_counter() - start
    if model.fit_status_:
        raise RuntimeError(f"The fit on {device} is not optimal: {model.kkt_}")
    return TimedFit(model, seconds, {name: float(model.work[name].sum()) for name in PHASES})


def require_audit(fit: TimedFit, X: np.ndarray, y: np.ndarray) -> float:
    """The violation as this CPU finds it, with no help from the device."""
    report = fastsmo.audit(fit.model, X, y)
    if not report.ok:
        raise RuntimeError(f"The CPU's audit refuses the answer: {report}")
    return report.violation
