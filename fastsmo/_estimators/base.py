"""What the five scikit-learn estimators share: checking input, fitting whole or not at all, and attributes."""

from abc import ABCMeta, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import column_or_1d
from sklearn.utils.validation import validate_data

from fastsmo._checks.inputs import as_weights, flag
from fastsmo._checks.settings import Settings, make_settings
from fastsmo._checks.threads import thread_count
from fastsmo._checks.typing import Figures, Floats
from fastsmo._engine._runtime import Team
from fastsmo._kernels.data import Data
from fastsmo._kernels.kernels import as_samples, count_rows, resolve_kernel
from fastsmo._model.model import Model
from fastsmo._pickling import PlainPickle
from fastsmo._training.endings import status_of, warn, warn_if_short, worst_problem
from fastsmo._training.progress import progress_bar
from fastsmo._training.report import KKTReport
from fastsmo._training.training import Trained


@contextmanager
def all_or_nothing(estimator: Any) -> Iterator[None]:
    """Put the estimator back as it was if the block fails or is interrupted."""
    before = dict(estimator.__dict__)
    try:
        yield
    except BaseException:
        estimator.__dict__ = before
        raise


def _is_plain_table(X: Any) -> bool:
    """Whether scikit-learn's validation, which can take longer than a small fit, has nothing to add to ours."""
    plain = type(X) is np.ndarray or sp.issparse(X)
    return plain and X.ndim == 2 and 0 not in X.shape and X.dtype.kind in "fiub"


class BaseSVM(PlainPickle, BaseEstimator, metaclass=ABCMeta):
    kernel: Any
    gamma: Any
    degree: Any
    coef0: Any
    tol: Any
    shrinking: Any
    cache_size: Any
    verbose: Any
    max_iter: Any
    max_time: Any
    n_jobs: Any
    warm_start: Any

    _sklearn_name: str  # the class in sklearn.svm that this one stands in for
    _balanced = True  # whether the coefficients sum to zero

    def _keep_parameters(self, arguments: dict[str, Any]) -> None:
        """Store a constructor's locals(), unchanged, as scikit-learn requires."""
        for name, value in arguments.items():
            if name != "self":
                setattr(self, name, value)

    @abstractmethod
    def _read_targets(self, y: Any, n_rows: int) -> Any:
        """Check y and the model's own parameters, before any kernel work."""

    @abstractmethod
    def _train(self, data: Data, y: Any, weights: Floats, settings: Settings, start: Floats | None) -> Trained: ...

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model. If that fails or is interrupted, the estimator stays as it was.

        Args:
            X: One row a sample, dense or sparse; or the square kernel matrix, if `kernel="precomputed"`.
            y: One target a row.
            sample_weight: Multiplies each row's bound. A row of weight zero plays no part.
        """
        with all_or_nothing(self):
            settings = self._settings()
            X = self._samples(X, reset=True)
            y, weights = self._read_targets(y, count_rows(X)), as_weights(sample_weight, count_rows(X))
            kernel = resolve_kernel(X, self.kernel, self.gamma, self.degree, self.coef0)
            data = Data(X, kernel, settings.team(), balanced=self._balanced)
            with progress_bar(settings, self.verbose) as settings:
                trained = self._train(data, y, weights, settings, self._start(data.n_rows))
            self._adopt_trained(trained, X.shape if hasattr(X, "shape") else (data.n_rows,))
            self._warn_if_short(trained.figures, settings.tol)
        return self

    def to_sklearn(self) -> Any:
        """A fitted scikit-learn estimator with the same predictions, for tools that accept no other."""
        from fastsmo._estimators.export import to_sklearn  # loads sklearn.svm, which nothing else needs

        self._require_fitted()
        return to_sklearn(self, self._sklearn_name)

    def _warn_if_short(self, figures: Figures, tol: float) -> None:
        if not self.fit_status_:
            return
        if status_of(figures) != "max_iter":
            warn_if_short(figures, tol)
            return
        # It opens with scikit-learn's words, which callers' warning filters match.
        warn(
            f"Solver terminated early (max_iter={self.max_iter}).  Consider pre-processing your data with "
            "StandardScaler or MinMaxScaler. Without feature scaling or a higher max_iter, the fit did not converge "
            f"(violation {figures['violation'][worst_problem(figures)]:.3g}, tol={tol:g})."
        )

    def _settings(self) -> Settings:
        """The solver's parameters, checked. max_time counts from this call."""
        return make_settings(
            tol=self.tol,
            cache_size=self.cache_size,
            max_iter=self.max_iter,
            max_time=self.max_time,
            n_jobs=self.n_jobs,
            shrinking=self.shrinking,
        )

    def _samples(self, X: Any, *, reset: bool = False) -> Any:
        """X, checked. `reset` records its columns; otherwise they must be those recorded."""
        if not reset:
            self._require_fitted()
        kernel = self.kernel if reset else self._model.kernel.function or self._model.kernel.name
        if callable(kernel):
            if reset:
                self.__dict__.pop("n_features_in_", None)
                self.__dict__.pop("feature_names_in_", None)
            return as_samples(X, kernel)
        quick = _is_plain_table(X) and not hasattr(self, "feature_names_in_")
        if quick and reset:
            self.n_features_in_ = X.shape[1]
        elif not (quick and X.shape[1] == getattr(self, "n_features_in_", None)):
            # A sparse matrix is left to as_samples, since converting its type here could reorder the caller's.
            X = validate_data(self, X, reset=reset, skip_check_array=sp.issparse(X), accept_sparse=True, dtype=float)
        return as_samples(X, kernel)

    def _column(self, y: Any) -> np.ndarray:
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        return y if type(y) is np.ndarray and y.ndim == 1 else column_or_1d(y, warn=True)

    def _start(self, n_rows: int) -> Floats | None:
        """The last fit's coefficients by row, scaled to the new C, if a warm start is wanted."""
        if not (flag("warm_start", self.warm_start) and self.__sklearn_is_fitted__()):
            return None
        kept = self._model.support < n_rows
        start = np.zeros((len(self._model.coef), n_rows))
        start[:, self._model.support[kept]] = self._model.coef[:, kept]
        scale = getattr(self, "C", 1.0) / self._fitted_C
        return start * scale if 0 < scale < np.inf else start

    def _adopt_trained(self, trained: Trained, shape_fit: tuple[int, ...]) -> None:
        report = trained.report(getattr(self, "classes_", None))
        steps = np.minimum(trained.figures["steps"], 2**31 - 1).astype(np.int32)
        self._adopt(trained.model, report, steps, int(trained.figures["status"].any()), shape_fit)

    def _adopt(
        self, model: Model, report: KKTReport | None, steps: np.ndarray, fit_status: int, shape_fit: tuple[int, ...]
    ) -> None:
        """Set the fitted attributes, in scikit-learn's shapes and signs."""
        sign = -1.0 if len(model.counts) == 2 else 1.0  # scikit-learn makes the second of two classes positive
        self._model, self._fitted_C = model, float(getattr(self, "C", 1.0))
        self.kkt_, self.fit_status_, self.shape_fit_ = report, fit_status, shape_fit
        self.n_iter_ = steps if len(model.counts) > 1 else int(steps[0])
        self.support_, self.n_support_ = model.support.astype(np.int32), model.counts.astype(np.int32)
        self.support_vectors_ = np.empty((0, 0)) if model.kernel.name == "precomputed" else model.vectors
        self.dual_coef_, self.intercept_ = sign * model.coef + 0.0, sign * model.intercept + 0.0
        if sp.issparse(self.support_vectors_):
            self.support_vectors_, self.dual_coef_ = _as_csr(model.vectors), _as_csr(self.dual_coef_)

    @property
    def coef_(self) -> Any:
        """The weights w of a linear kernel, one row for each pair of classes. Read-only."""
        self._require_fitted()
        if self._model.kernel.name != "linear":
            raise AttributeError("coef_ is only available when using a linear kernel")
        coef = self._model.w * (-1.0 if len(self._model.counts) == 2 else 1.0)
        coef = _as_csr(coef) if sp.issparse(coef) else coef
        (coef.data if sp.issparse(coef) else coef).flags.writeable = False
        return coef

    def _decision(self, X: Any) -> Floats:
        X = self._samples(X)
        return self._model.decision(X, Team(thread_count(self.n_jobs)))

    def _winners(self, X: Any) -> np.ndarray:
        X = self._samples(X)
        return self._model.winners(X, Team(thread_count(self.n_jobs)))

    def _require_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} instance is not fitted yet. Call 'fit' first.")

    def __sklearn_is_fitted__(self) -> bool:
        return "_model" in self.__dict__

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.input_tags.sparse = self.kernel != "precomputed"
        return tags


def _as_csr(matrix: Any) -> Any:
    """In the sparse container that scikit-learn is set to use."""
    return (sp.csr_array if get_config().get("sparse_interface") == "sparray" else sp.csr_matrix)(matrix)
