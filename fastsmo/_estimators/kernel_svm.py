"""What the five kernel estimators share: the fit, the fitted attributes and the stored state."""

from abc import ABCMeta, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse as sp

from fastsmo._checks.docstrings import shared_docs
from fastsmo._checks.inputs import as_weights, cost, count_rows, flag, integer, number
from fastsmo._checks.lazy import cached_property
from fastsmo._checks.settings import Settings, device_name, make_settings
from fastsmo._checks.state import State, indices
from fastsmo._checks.stored import KEY
from fastsmo._checks.threads import thread_count
from fastsmo._checks.typing import Figures, Floats
from fastsmo._checks.warn import warn_unconverged
from fastsmo._engine._runtime import Team
from fastsmo._estimators.base import COLUMN_ATTRIBUTES, Estimator, all_or_nothing, as_csr
from fastsmo._kernels.data import Data, prepare
from fastsmo._kernels.kernels import KERNELS, as_samples, resolve_kernel
from fastsmo._kernels.scope import accept, invitation
from fastsmo._model.listed import restore_model
from fastsmo._model.model import Model, Share
from fastsmo._model.predictors import Hardware
from fastsmo._model.record import Record
from fastsmo._training.endings import describe_violation, status_of, warn_if_short
from fastsmo._training.formulations import Formulation
from fastsmo._training.progress import progress_bar
from fastsmo._training.report import KKTReport, restore_report
from fastsmo._training.samples import Samples
from fastsmo._training.solutions import Solutions, Trained
from fastsmo._training.starts import start_from_model, train_alone
from fastsmo._training.training import train


class KernelSVM(Estimator, metaclass=ABCMeta):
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
    device: Any

    _svm_type: ClassVar[str]
    _fitted_attributes: ClassVar[tuple[str, ...]] = (
        *("_model", "_fitted_C", "kkt_", "fit_status_", "shape_fit_", "n_iter_", *COLUMN_ATTRIBUTES),
        *("support_", "n_support_", "support_vectors_", "dual_coef_", "intercept_"),
    )

    @abstractmethod
    def _formulation(self) -> Formulation:
        """The model's own parameters, checked."""

    @abstractmethod
    def _read_targets(self, y: Any, n_rows: int) -> Any:
        """y, checked: numbers, indices of classes, or None."""

    def _cost(self) -> float:
        return cost(getattr(self, "C", 1.0))

    def _samples_of(self, targets: Any, weights: Floats) -> Samples:
        return Samples.single(weights, targets)

    def _train(self, data: Data, formulation: Formulation, samples: Samples, settings: Settings) -> Solutions:
        C = self._cost()
        start = None
        if flag("warm_start", self.warm_start) and self._has_state():
            start = start_from_model(self._model, data, samples)
        if start is None:
            solutions = train_alone(data, formulation, samples, settings, C)
        else:
            ratio = C / self._fitted_C
            solutions = train(data, formulation, samples, settings, C, start * (ratio if 0 < ratio < np.inf else 1))
        data.count_work(solutions.work)
        return solutions

    @shared_docs
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model. If that fails or is interrupted, the estimator stays as it was.

        Parameters
        ----------
        {X}
        y : array-like of shape (n_samples,)
            A classifier's labels, of any type that sorts, or a regressor's targets.
        {sample_weight}

        Returns
        -------
        self
        """
        with all_or_nothing(self):
            settings = self._settings()
            formulation = self._formulation()
            _ = self._cost()
            X = self._samples(X, reset=True)
            n_rows = count_rows(X)
            samples = self._samples_of(self._read_targets(y, n_rows), as_weights(sample_weight, n_rows))
            kernel = resolve_kernel(X, self.kernel, self.gamma, self.degree, self.coef0, settings.team())
            with (
                prepare(X, kernel, settings, zero_sum=formulation.zero_sum) as data,
                progress_bar(settings, self.verbose) as shown,
            ):
                trained = self._train(data, formulation, samples, shown).trained()
            self._adopt_trained(trained, getattr(X, "shape", (n_rows,)))
            self._warn_if_short(trained.figures, trained.tol, trained.subset_size)
        return self

    def to_sklearn(self) -> Any:
        """A fitted scikit-learn estimator with the same predictions, for tools that accept no other."""
        from fastsmo._estimators.export import export_kernel_svm  # loads sklearn.svm, which nothing else needs

        self._require_fitted()
        return export_kernel_svm(self)

    def _warn_if_short(self, figures: Figures, tol: float, subset_size: int | None = None) -> None:
        if not self.fit_status_:
            return
        if status_of(figures) != "max_iter":
            warn_if_short(figures, tol, subset_size=subset_size)
            return
        # It opens with scikit-learn's words, which callers' warning filters match.
        warn_unconverged(
            f"Solver terminated early (max_iter={self.max_iter}).  Consider pre-processing your data with "
            "StandardScaler or MinMaxScaler. Without feature scaling or a higher max_iter, the fit did not converge "
            f"{describe_violation(figures, tol)}."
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
            device=self.device,
        )

    def _samples(self, X: Any, *, reset: bool = False) -> Any:
        """X in the form that the kernel takes. Whatever reads its values next checks that they are finite."""
        if not reset:
            self._require_fitted()
        kernel = self.kernel if reset else self._model.kernel.argument
        if not callable(kernel):
            X = self._table(X, reset=reset)
        elif reset:
            for name in COLUMN_ATTRIBUTES:
                self.__dict__.pop(name, None)
        return as_samples(X, kernel, finite=False)

    def _adopt_trained(self, trained: Trained, shape_fit: tuple[int, ...]) -> None:
        report = trained.report(getattr(self, "classes_", None))
        steps = np.minimum(trained.figures["steps"], 2**31 - 1).astype(np.int32)
        self._adopt(trained.model, report, steps, int(not report.ok), shape_fit, float(getattr(self, "C", 1.0)))

    def _adopt_record(self, record: Record) -> None:
        """Become the model of a LIBSVM file, which has no C and no certificate."""
        model = record.model
        n_rows = len(model.support) if model.kernel.has_features else model.n_features
        self._adopt(model, None, np.zeros(len(model.intercept), np.int32), 0, (n_rows, model.n_features), 1.0)

    def _adopt(
        self, model: Model, report: KKTReport | None, steps: np.ndarray, status: int, shape: tuple[int, ...], C: float
    ) -> None:
        """Set the fitted attributes, in scikit-learn's shapes and signs."""
        sign = -1.0 if len(model.counts) == 2 else 1.0  # scikit-learn makes the second of two classes positive
        self._model = model
        self._fitted_C = C
        self.kkt_ = report
        self.fit_status_ = status
        self.shape_fit_ = shape
        self.n_iter_ = steps if len(model.counts) > 1 else int(steps[0])
        self.support_ = model.support.astype(np.int32)
        self.n_support_ = model.counts.astype(np.int32)
        self.dual_coef_ = sign * model.coef + 0.0
        self.intercept_ = sign * model.intercept + 0.0
        self.__dict__.pop("support_vectors_", None)
        vectors = model.source.pool.vectors if isinstance(model.source, Share) else model.source
        if model.kernel.has_features and sp.issparse(vectors):
            self.dual_coef_ = as_csr(self.dual_coef_)
        if not model.kernel.has_features or (vectors is model.source and vectors.dtype == np.float64):
            _ = self.support_vectors_  # it costs nothing

    @cached_property
    def support_vectors_(self) -> Any:
        """In float64. Where the model holds them in float32, or shares them, they are copied when first asked for."""
        self._require_fitted()
        if not self._model.kernel.has_features:
            return np.empty((0, 0))
        vectors = self._model.vectors.astype(np.float64, copy=False)
        return type(self.dual_coef_)(vectors) if sp.issparse(vectors) else vectors

    @property
    def coef_(self) -> Any:
        """The weights w of a linear kernel, one row for each pair of classes. Read-only."""
        self._require_fitted()
        if not self._model.kernel.is_linear:
            raise AttributeError("coef_ is only available when using a linear kernel")
        coef = self._model.w * (-1.0 if len(self._model.counts) == 2 else 1.0)
        coef = as_csr(coef) if sp.issparse(coef) else coef
        (coef.data if sp.issparse(coef) else coef).flags.writeable = False
        return coef

    def _hardware(self) -> Hardware:
        return Hardware(Team(thread_count(self.n_jobs)), device_name(self.device))

    def _decision(self, X: Any, finish: Callable[[Floats], Floats]) -> Floats:
        X = self._samples(X)
        return self._model.decision(X, self._hardware(), finish)

    def _winners(self, X: Any) -> np.ndarray:
        X = self._samples(X)
        return self._model.winners(X, self._hardware())

    def _record(self) -> Record:
        self._require_fitted()
        return Record(self._svm_type, self._model)

    def _describe(self, *, sharing: bool = False) -> State:
        return self._describe_columns() | {
            "model": self._model.describe(sharing=sharing),
            "certificate": None if self.kkt_ is None else self.kkt_._describe(),
            "C": self._fitted_C,
            "n_iter": np.atleast_1d(self.n_iter_),
            "fit_status": self.fit_status_,
            "shape_fit": [int(length) for length in self.shape_fit_],
        }

    def _restore(self, state: State) -> None:
        classes = getattr(self, "classes_", None)
        shape = tuple(integer("shape_fit", length, 0) for length in state["shape_fit"])
        model = restore_model(state["model"], 1 if classes is None else len(classes), shape[0])
        if state["n_features_in"] not in (None, model.n_features):
            raise ValueError("n_features_in is not the model's number of features.")
        n_outputs = len(model.intercept)
        certificate = state["certificate"]
        report = None if certificate is None else restore_report(certificate, n_outputs, classes)
        steps = indices(state, "n_iter", n_outputs, 2**31).astype(np.int32)
        self._restore_columns(state)
        C = number("C", state["C"], 0, inclusive="high")
        self._adopt(model, report, steps, integer("fit_status", state["fit_status"], 0, 1), shape, C)

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        if not self._has_state() and (cache_size := invitation()):
            state[KEY]["sharing"] = cache_size
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        accept(state.get(KEY, {}).get("sharing"), self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        kind = KERNELS.get(self.kernel) if isinstance(self.kernel, str) else None
        tags.input_tags.pairwise = kind is not None and not kind.has_features
        tags.input_tags.sparse = not tags.input_tags.pairwise
        tags.input_tags.positive_only = kind is not None and not kind.takes_negatives
        return tags
