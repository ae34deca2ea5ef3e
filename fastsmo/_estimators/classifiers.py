"""SVC and NuSVC."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state
from sklearn.utils.metaestimators import available_if

from fastsmo._checks.docstrings import shared_docs
from fastsmo._checks.inputs import count_rows, flag, number
from fastsmo._checks.settings import Settings
from fastsmo._checks.state import State, floats, restore_classes
from fastsmo._checks.typing import Floats, Indices
from fastsmo._estimators.base import class_weights
from fastsmo._estimators.kernel_svm import KernelSVM
from fastsmo._estimators.tensors import ScoresTensors
from fastsmo._kernels.data import Data
from fastsmo._model.labels import pair_classes, pair_decisions
from fastsmo._model.record import Record
from fastsmo._training.formulations import CSvc, Formulation, NuSvc
from fastsmo._training.probability import FITS, calibrate
from fastsmo._training.samples import Samples
from fastsmo._training.solutions import Solutions, Trained


def _wants_probabilities(probability: Any) -> bool:
    # "deprecated" is scikit-learn's own default, which arrives through SVC(**theirs.get_params()).
    return probability != "deprecated" and flag("probability", probability)


def _offers_probabilities(estimator: Any) -> bool:
    if not _wants_probabilities(estimator.probability):
        raise AttributeError("predict_proba is not available when probability=False")
    return True


class BaseSVC(ScoresTensors, ClassifierMixin, KernelSVM):
    probability: Any
    class_weight: Any
    decision_function_shape: Any
    break_ties: Any
    random_state: Any

    _platt: Floats | None = None  # [A or B, pair]; see _model/probabilities.py
    _fitted_attributes = (*KernelSVM._fitted_attributes, "classes_", "class_weight_", "_platt")

    @property
    def _calibrates(self) -> bool:
        return _wants_probabilities(self.probability)

    def _read_targets(self, y: Any, n_rows: int) -> Indices:
        if self.decision_function_shape not in ("ovr", "ovo"):
            raise ValueError(f"decision_function_shape must be 'ovr' or 'ovo'; got {self.decision_function_shape!r}.")
        flag("break_ties", self.break_ties)
        self.classes_, labels = self._read_labels(y, n_rows)
        self.class_weight_ = class_weights(self.class_weight, self.classes_, labels)
        self._platt = None
        return labels

    def _samples_of(self, targets: Indices, weights: Floats) -> Samples:
        weights = weights if self.class_weight is None else weights * self.class_weight_[targets]
        return Samples.single(weights, targets, len(self.classes_))

    def _train(self, data: Data, formulation: Formulation, samples: Samples, settings: Settings) -> Solutions:
        if not self._calibrates:
            return super()._train(data, formulation, samples, settings)
        random = check_random_state(self.random_state)
        formulation.check(samples)
        data.expect(samples.rows, FITS)
        solutions = super()._train(data, formulation, samples, settings)
        self._platt = calibrate(solutions, self.class_weight_, random)
        return solutions

    def _decisions_of(self, outputs: Floats) -> Floats:
        """decision_function, from a Model's [output, row]."""
        return pair_decisions(outputs, len(self.classes_), self.decision_function_shape == "ovo")

    def decision_function(self, X: Any) -> Floats:
        """Each row's decision values, in float64.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,), (n_samples, n_classes) or (n_samples, n_pairs)
            With two classes there is one value, which is positive for the second. Otherwise the shape follows
            `decision_function_shape`, and a pair's value is positive for its first class.
        """
        return self._decision(X, self._decisions_of)

    def predict(self, X: Any) -> np.ndarray:
        """The class that wins the most pairs, for each row.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        self._require_fitted()
        rule = len(self.classes_), self.decision_function_shape == "ovo", self.break_ties
        return self.classes_[pair_classes(*rule, partial(self.decision_function, X), partial(self._winners, X))]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy of the predictions for X."""
        classes = getattr(self, "classes_", np.empty(0, object))
        # On labels that the model knows, scikit-learn's checks have nothing to add, and take longer than a small fit.
        is_plain = sample_weight is None and type(y) is np.ndarray and y.ndim == 1 and classes.dtype.kind in "biufU"
        if is_plain and y.dtype == classes.dtype and len(y) == count_rows(X) and np.isin(y, classes).all():
            return float(np.mean(self.predict(X) == y))
        return super().score(X, y, sample_weight)

    @available_if(_offers_probabilities)
    def predict_proba(self, X: Any) -> Floats:
        """Each class's probability. It needs ``probability=True`` in the fit.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            In the order of `classes_`. The likeliest class is not always the one that `predict` gives.

        Notes
        -----
        A sigmoid is fitted to each pair's held-out decision values (Platt scaling), and the pairs are coupled as in
        LIBSVM.

        - Within a pair, the probability rises with the decision value. If a class has under five rows and its
          held-out values point the wrong way, the sigmoid is fitted to the whole model's values.
        - Sample weights count in the sigmoids. Class weights shape only the models.
        - A weighted row stays in one fold, so integer weights give probabilities near those of repeated rows, and not
          equal to them.
        - If `max_time` ends the main fit, no inner fits are made. The sigmoids are then fitted to that model's own
          values on a few hundred training rows, so the probabilities are rough.
        """
        self._require_fitted()
        if self._platt is None:
            raise NotFittedError("predict_proba is not available when fitted with probability=False")
        return self._decision(X, partial(self._model.probabilities, sigmoids=self._platt))

    @available_if(_offers_probabilities)
    def predict_log_proba(self, X: Any) -> Floats:
        """The logarithm of `predict_proba`."""
        return np.log(self.predict_proba(X))

    @property
    def probA_(self) -> Floats:
        """The slope of each pair's sigmoid. Empty unless fitted with `probability=True`."""
        self._require_fitted()
        return np.empty(0) if self._platt is None else self._platt[0]

    @property
    def probB_(self) -> Floats:
        """The offset of each pair's sigmoid. Empty unless fitted with `probability=True`."""
        self._require_fitted()
        return np.empty(0) if self._platt is None else self._platt[1]

    def _adopt_record(self, record: Record) -> None:
        assert record.classes is not None
        self.classes_ = record.classes
        self.class_weight_ = np.ones(len(record.classes))
        self._platt = record.sigmoids
        self.probability = record.sigmoids is not None
        super()._adopt_record(record)

    def _record(self) -> Record:
        self._require_fitted()
        if self.break_ties and len(self.classes_) > 2:
            raise ValueError("A LIBSVM file cannot hold break_ties=True, as LIBSVM gives ties to the first label.")
        return Record(self._svm_type, self._model, self.classes_, self._platt)

    def _describe(self, *, sharing: bool = False) -> State:
        own = {"classes": self.classes_, "class_weight": self.class_weight_, "sigmoids": self._platt}
        return super()._describe(sharing=sharing) | own

    def _restore(self, state: State) -> None:
        self.classes_ = restore_classes(state)
        self.class_weight_ = floats(state, "class_weight", (len(self.classes_),))
        super()._restore(state)
        self._platt = None if state["sigmoids"] is None else floats(state, "sigmoids", (2, len(self._model.intercept)))


@shared_docs
class SVC(BaseSVC):
    """Support vector classification: a drop-in for `sklearn.svm.SVC`, whose every fit is certified.

    It finds the boundary with the widest margin between each pair of classes, and charges `C` for each unit by which a
    row falls short of that margin. Standardise the columns first, unless they share a unit, and choose `C` and `gamma`
    by cross-validation.

    Parameters
    ----------
    {C}
    {kernel parameters}
    {classifier parameters}
    {estimator parameters}

    Attributes
    ----------
    {classifier attributes}
    {kernel attributes}

    See Also
    --------
    SVCCV : Chooses `C` and `gamma` for you.
    LinearSVC : For text and embeddings, where a linear boundary is enough.
    NuSVC : The same models, indexed by a share of the rows in place of `C`.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from fastsmo import SVC
    >>> X, y = load_digits(return_X_y=True)
    >>> model = SVC(C=10).fit(X[::2], y[::2])
    >>> print(round(model.score(X[1::2], y[1::2]), 2))
    0.99
    >>> model.kkt_.ok
    True
    """

    C: Any
    _is_public = True
    _sklearn_name = "SVC"
    _svm_type = CSvc.svm_type

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: str | Callable[[Any, Any], Any] = "rbf",
        degree: int = 3,
        gamma: str | float = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: dict[Any, float] | str | None = None,
        verbose: bool = False,
        max_iter: int | None = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        n_jobs: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
        device: str = "cpu",
    ) -> None:
        self._keep_parameters(locals())

    def _formulation(self) -> CSvc:
        return CSvc()


@shared_docs
class NuSVC(BaseSVC):
    """ν-support vector classification: a drop-in for `sklearn.svm.NuSVC`, whose every fit is certified.

    It is `SVC` with `nu`, a bound on the share of margin errors, in place of `C`. As in LIBSVM, `tol` and `kkt_`
    describe the solution with α in [0, 1], before it is divided by its margin.

    Two classes that overlap more than `nu` allows for have no margin. They are fitted at a nearby larger ν, with a
    warning.

    Parameters
    ----------
    {nu}
    {kernel parameters}
    {classifier parameters}
    {estimator parameters}

    Attributes
    ----------
    nu_ : ndarray of shape (n_pairs,) or None
        The ν that was used and certified for each pair of classes. It is None if the model's file does not say.
    {classifier attributes}
    {kernel attributes}

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from fastsmo import NuSVC
    >>> X, y = load_iris(return_X_y=True)
    >>> model = NuSVC(nu=0.3).fit(X, y)
    >>> model.nu_
    array([0.3, 0.3, 0.3])
    >>> model.predict(X[[0, 50, 100]])
    array([0, 1, 2])
    """

    nu: Any
    nu_: Floats | None
    _is_public = True
    _sklearn_name = "NuSVC"
    _svm_type = NuSvc.svm_type
    _fitted_attributes = (*BaseSVC._fitted_attributes, "nu_")

    def __init__(
        self,
        *,
        nu: float = 0.5,
        kernel: str | Callable[[Any, Any], Any] = "rbf",
        degree: int = 3,
        gamma: str | float = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: dict[Any, float] | str | None = None,
        verbose: bool = False,
        max_iter: int | None = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        n_jobs: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
        device: str = "cpu",
    ) -> None:
        self._keep_parameters(locals())

    def _formulation(self) -> NuSvc:
        return NuSvc(number("nu", self.nu, 0, 1, inclusive="high"))

    def _adopt_trained(self, trained: Trained, shape_fit: tuple[int, ...]) -> None:
        super()._adopt_trained(trained, shape_fit)
        self.nu_ = trained.nus

    def _adopt(self, *state: Any, **named: Any) -> None:
        super()._adopt(*state, **named)
        self.nu_ = None

    def _describe(self, *, sharing: bool = False) -> State:
        return super()._describe(sharing=sharing) | {"nu_by_pair": self.nu_}

    def _restore(self, state: State) -> None:
        super()._restore(state)
        self.nu_ = None if state.get("nu_by_pair") is None else floats(state, "nu_by_pair", self.intercept_.shape)
