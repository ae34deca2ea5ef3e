"""solve(): a two-class SVM in one call, without scikit-learn."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from fastsmo._checks.columns import column_names, require_columns
from fastsmo._checks.docstrings import shared_docs
from fastsmo._checks.inputs import as_vector, as_weights, cost, count_rows, encode_two_labels, integer
from fastsmo._checks.lazy import cached_property
from fastsmo._checks.settings import Progress, device_name, make_settings
from fastsmo._checks.state import State, array, floats, restore_classes
from fastsmo._checks.stored import Stored
from fastsmo._checks.threads import thread_count
from fastsmo._checks.typing import Floats, Indices
from fastsmo._engine._batch import STATUSES
from fastsmo._engine._runtime import Team
from fastsmo._kernels.data import prepare
from fastsmo._kernels.kernels import Function, as_samples, resolve_kernel
from fastsmo._model.listed import restore_model
from fastsmo._model.model import Model
from fastsmo._model.predictors import Hardware
from fastsmo._model.record import Record
from fastsmo._training.endings import status_of, warn_if_short
from fastsmo._training.formulations import CSvc
from fastsmo._training.progress import progress_bar
from fastsmo._training.report import KKTReport, restore_report
from fastsmo._training.samples import Samples
from fastsmo._training.solutions import Trained
from fastsmo._training.training import train


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Stored):
    """A two-class SVM, from `solve` or `solve_many`. Its decision function is f(x) = Σ αᵢyᵢK(xᵢ, x) + b.

    Attributes
    ----------
    alpha : ndarray of shape (n_samples,)
        The dual variables. None is negative.
    b : float
        The intercept.
    w : ndarray of shape (n_features,), sparse row or None
        The weights of the features, for the linear kernel only.
    margin : float
        1/‖w‖, measured in the kernel's feature space.
    classes : ndarray of shape (2,)
        The labels, sorted. The second is y = +1.
    support : ndarray
        The rows with α > 0, in ascending order.
    support_vectors : ndarray or sparse matrix
        Their values. It is empty for a precomputed kernel or a kernel function.
    kkt : KKTReport
        The certificate.
    converged : bool
        Whether the fit is proven optimal within `tol`.
    status : {"optimal", "max_iter", "max_time", "stopped", "stalled"}
        "stopped" is by the callback. "stalled" means that float64 cannot reach `tol`.
    n_iter : int
        The steps taken.

    Examples
    --------
    >>> import fastsmo
    >>> fit = fastsmo.solve([[0], [4]], ["no", "yes"])
    >>> fit.status, fit.margin
    ('optimal', 2.0)
    >>> fit.predict([[1], [3]]).tolist()
    ['no', 'yes']
    """

    classes: np.ndarray
    kkt: KKTReport
    status: str
    n_iter: int
    _model: Model  # positive for the first class, as every Model is
    _n_rows: int
    _n_jobs: int | None
    _device: str = "cpu"
    _feature_names: np.ndarray | None = None

    _is_public = True
    _fitted_attributes = (
        *("_model", "classes", "kkt", "status", "n_iter", "alpha"),
        *("_n_rows", "_n_jobs", "_device", "_feature_names"),
    )

    @property
    def converged(self) -> bool:
        """Whether the violation is proven to be at most tol."""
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
        if not self._model.kernel.is_linear:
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
        if not self._model.kernel.has_features:
            return np.empty((0, 0))
        return self._model.vectors[np.argsort(self._model.support)].astype(np.float64, copy=False)

    def decision_function(self, X: Any) -> Floats:
        """f(x) for each row, in float64."""
        return 0.0 - self._model.decision(self._samples(X), self._hardware())[:, 0]

    def predict(self, X: Any) -> np.ndarray:
        """The larger label where f(x) ≥ 0, and the smaller elsewhere."""
        return self.classes[self._model.winners(self._samples(X), self._hardware())]

    def _samples(self, X: Any) -> Any:
        if not isinstance(self._model.kernel, Function):
            require_columns(X, self._feature_names)
        return as_samples(X, self._model.kernel.argument, finite=False)

    def _hardware(self) -> Hardware:
        return Hardware(Team(thread_count(self._n_jobs)), self._device)

    def _record(self) -> Record:
        return Record(CSvc.svm_type, self._model, self.classes)

    def _describe(self, *, sharing: bool = False) -> State:
        return {
            "model": self._model.describe(sharing=sharing),
            "certificate": self.kkt._describe(),
            "classes": self.classes,
            "alpha": self.alpha,
            "status": self.status,
            "n_iter": self.n_iter,
            "n_jobs": self._n_jobs,
            "device": self._device,
            "feature_names_in": self._feature_names,
        }

    def _restore(self, state: State) -> None:
        # The length of alpha, unlike a bare count of rows, cannot claim more memory than the file takes.
        classes = restore_classes(state)
        n_rows = len(floats(state, "alpha", (None,)))
        if len(classes) != 2 or state["status"] not in STATUSES:
            raise ValueError("a result of solve needs two classes and a known status.")
        model = restore_model(state["model"], 2, n_rows)
        names = state.get("feature_names_in")
        self.__init__(  # type: ignore[misc]
            classes,
            restore_report(state["certificate"], 1, None),
            state["status"],
            integer("n_iter", state["n_iter"], 0),
            model,
            n_rows,
            state["n_jobs"],
            device_name(state.get("device", "cpu")),
            None if names is None else array(state, "feature_names_in", (model.n_features,), "OU"),
        )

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


def make_fit(
    trained: Trained, classes: np.ndarray, n_rows: int, n_jobs: int | None, device: str, names: np.ndarray | None
) -> Fit:
    status = status_of(trained.figures)
    steps = int(trained.figures["steps"][0])
    return Fit(classes, trained.report(), status, steps, trained.model, n_rows, n_jobs, device, names)


@shared_docs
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
    device: str = "cpu",
) -> Fit:
    """Train a two-class SVM and certify it, without loading scikit-learn.

    Parameters
    ----------
    {X}
    y : array-like of shape (n_samples,)
        Any two labels. The larger is +1.
    {C}
    {kernel parameters}
    {sample_weight, alpha0, callback}
    {search parameters}

    Returns
    -------
    Fit

    Raises
    ------
    NotSeparableError
        If `C` is infinite and no hard margin exists.

    Notes
    -----
    The callback's `objective` is the dual, which rises.

    Examples
    --------
    The textbook's hard margin:

    >>> import fastsmo
    >>> fit = fastsmo.solve([[0, 0], [0, 1], [2, 0], [3, 1]], [-1, -1, 1, 1], C=float("inf"))
    >>> round(fit.margin, 2), round(fit.b, 2), fit.converged
    (1.0, -1.0, True)
    """
    settings = make_settings(
        tol=tol,
        cache_size=cache_size,
        max_iter=max_iter,
        max_time=max_time,
        n_jobs=n_jobs,
        callback=callback,
        device=device,
    )
    C = cost(C)
    names = None if callable(kernel) else column_names(X)
    X = as_samples(X, kernel, finite=False)
    n_rows = count_rows(X)
    classes, labels = encode_two_labels(y, n_rows)
    samples = Samples.single(as_weights(sample_weight, n_rows), labels, 2)
    start = None if alpha0 is None else (as_vector("alpha0", alpha0, n_rows) * (1 - 2 * labels))[None, samples.rows]
    resolved = resolve_kernel(X, kernel, gamma, degree, coef0, settings.team())
    with prepare(X, resolved, settings) as data, progress_bar(settings, verbose) as shown:
        trained = train(data, CSvc(), samples, shown, C, start).trained()
    warn_if_short(trained.figures, settings.tol, subset_size=trained.subset_size)
    return make_fit(trained, classes, n_rows, n_jobs, settings.device, names)
