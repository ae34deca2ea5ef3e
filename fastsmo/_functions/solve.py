"""solve(): a two-class SVM in one call, without scikit-learn."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from fastsmo._checks.inputs import as_vector, as_weights, cost, encode_two_labels
from fastsmo._checks.settings import Progress, make_settings
from fastsmo._checks.threads import thread_count
from fastsmo._checks.typing import Floats, Indices
from fastsmo._engine._runtime import Team
from fastsmo._kernels.data import Data
from fastsmo._kernels.kernels import as_samples, count_rows, resolve_kernel
from fastsmo._model.model import Model
from fastsmo._pickling import PlainPickle
from fastsmo._training.endings import status_of, warn_if_short
from fastsmo._training.progress import progress_bar
from fastsmo._training.report import KKTReport
from fastsmo._training.training import Classifier


@dataclass(frozen=True, eq=False, repr=False)
class Fit(PlainPickle):
    """The result of `solve`. Its decision function is f(x) = Σ α_i y_i K(x_i, x) + b.

    Attributes:
        classes: The two labels, sorted. The second is y = +1.
        kkt: The certificate.
        status: "optimal", "max_iter", "max_time", "stopped" or "stalled".
        n_iter: The number of steps taken.
    """

    classes: np.ndarray
    kkt: KKTReport
    status: str
    n_iter: int
    _model: Model  # positive for the first class, as every Model is
    _n_rows: int
    _n_jobs: int | None

    @property
    def converged(self) -> bool:
        """Whether the float64 violation is at most tol."""
        return self.status == "optimal"

    @cached_property
    def alpha(self) -> Floats:
        """The dual variables: one for each training row, none negative."""
        alpha = np.zeros(self._n_rows)
        alpha[self._model.support] = np.abs(self._model.coef[0])
        return alpha

    @property
    def b(self) -> float:
        return 0.0 - float(self._model.intercept[0])

    @property
    def w(self) -> Any:
        """Σ α_i y_i x_i, or None unless the kernel is linear. Sparse X gives a sparse row."""
        if self._model.kernel.name != "linear":
            return None
        return -self._model.w if sp.issparse(self._model.w) else 0.0 - self._model.w[0]

    @property
    def margin(self) -> float:
        """1/‖w‖, measured in the kernel's feature space."""
        squared_norm = 2 * (self.alpha.sum() - self.kkt.dual_objective)
        if self.w is not None:
            squared_norm = np.square(self.w.data if sp.issparse(self.w) else self.w).sum()
        return 1 / math.sqrt(squared_norm) if squared_norm > 0 else math.inf

    @property
    def support(self) -> Indices:
        """The training rows with α > 0, in ascending order."""
        return np.sort(self._model.support)

    @property
    def support_vectors(self) -> Any:
        """Those rows of X. Empty for a precomputed kernel or a kernel function."""
        if self._model.kernel.name == "precomputed":
            return np.empty((0, 0))
        return self._model.vectors[np.argsort(self._model.support)]

    def decision_function(self, X: Any) -> Floats:
        """f(x) for each row, in float64."""
        return 0.0 - self._model.decision(self._samples(X), Team(thread_count(self._n_jobs)))[:, 0]

    def predict(self, X: Any) -> np.ndarray:
        """The larger label where f(x) ≥ 0, and the smaller elsewhere."""
        return self.classes[self._model.winners(self._samples(X), Team(thread_count(self._n_jobs)))]

    def _samples(self, X: Any) -> Any:
        return as_samples(X, self._model.kernel.function or self._model.kernel.name)

    def __repr__(self) -> str:
        lines = [
            f"Two-class SVM, {self._model.kernel.name} kernel: {self.status} after {self.n_iter} steps",
            f"  {'support vectors':24} {len(self._model.support)} of {self._n_rows}",
            f"  {'b':24} {self.b:.10g}",
            f"  {'margin':24} {self.margin:.10g}",
        ]
        if isinstance(self.w, np.ndarray):
            shown = np.array2string(self.w, precision=6, threshold=8, max_line_width=200)
            lines.insert(2, f"  {'w':24} {shown}")
        return "\n".join([*lines, repr(self.kkt)])


def solve(
    X: Any,
    y: Any,
    *,
    C: float = 1.0,
    kernel: str | Callable[[Any, Any], Any] = "linear",
    gamma: str | float = "scale",
    degree: int = 3,
    coef0: float = 0.0,
    sample_weight: Any = None,
    tol: float = 1e-3,
    cache_size: float = 200,
    max_iter: int | None = None,
    max_time: float | None = None,
    n_jobs: int | None = None,
    alpha0: Any = None,
    callback: Callable[[Progress], Any] | None = None,
    verbose: bool = False,
) -> Fit:
    """Train a two-class SVM and certify it.

    Args:
        X: One row a sample, dense or sparse; or the square kernel matrix, if `kernel="precomputed"`.
        y: Any two labels. The larger is +1.
        C: The cost of a margin error. `inf` asks for the hard margin.
        kernel: "linear", "poly", "rbf", "sigmoid", "precomputed", or a function of two sets of samples.
        gamma, degree, coef0: The kernel's parameters, as in scikit-learn.
        sample_weight: Multiplies each row's C.
        tol: The largest KKT violation that counts as converged.
        cache_size: The most memory for cached kernel values, in MiB.
        max_iter, max_time: Limits on the steps and on the seconds of search.
        n_jobs: Threads. None uses every core that the process may use. The result does not depend on it.
        alpha0: A starting α, one value a row. It is repaired if it is infeasible.
        callback: Called after each round with `n_iter`, `violation`, `objective` (the dual) and
            `elapsed`. A true result stops the fit.
        verbose: Show a progress bar.

    Raises:
        NotSeparableError: If C is infinite and no hard margin exists.

    A fit that stops short of `tol` has `converged=False`, and gives a ConvergenceWarning.
    """
    settings = make_settings(
        tol=tol, cache_size=cache_size, max_iter=max_iter, max_time=max_time, n_jobs=n_jobs, callback=callback
    )
    C, X = cost(C), as_samples(X, kernel)
    n_rows = count_rows(X)
    classes, labels = encode_two_labels(y, n_rows)
    weights = as_weights(sample_weight, n_rows)
    start = None if alpha0 is None else (as_vector("alpha0", alpha0, n_rows) * (1 - 2 * labels))[None]
    data = Data(X, resolve_kernel(X, kernel, gamma, degree, coef0), settings.team())
    with progress_bar(settings, verbose) as settings:
        trained = Classifier(data, labels, 2, weights, settings).fit_c(C, start)
    warn_if_short(trained.figures, settings.tol)
    steps = int(trained.figures["steps"][0])
    return Fit(classes, trained.report(), status_of(trained.figures), steps, trained.model, n_rows, n_jobs)
