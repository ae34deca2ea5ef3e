"""SVC and NuSVC."""

from abc import abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.metaestimators import available_if

from fastsmo._checks.inputs import cost, encode_labels, flag, number, require_finite
from fastsmo._checks.settings import Settings
from fastsmo._checks.typing import Floats, Indices
from fastsmo._estimators.base import BaseSVM
from fastsmo._kernels.data import Data
from fastsmo._model.pairs import class_pairs
from fastsmo._training.probability import calibrate, probabilities
from fastsmo._training.training import Classifier, Trained


def _wants_probabilities(probability: Any) -> bool:
    # "deprecated" is scikit-learn's own default, which arrives through SVC(**theirs.get_params()).
    return probability != "deprecated" and flag("probability", probability)


def _offers_probabilities(estimator: Any) -> bool:
    if not _wants_probabilities(estimator.probability):
        raise AttributeError("predict_proba is not available when probability=False")
    return True


class BaseSVC(ClassifierMixin, BaseSVM):
    probability: Any
    class_weight: Any
    decision_function_shape: Any
    break_ties: Any
    random_state: Any

    _platt: Floats | None = None  # [A or B, pair]; see _probability.py

    @abstractmethod
    def _fit_pairs(self, classifier: Classifier, start: Floats | None) -> Trained: ...

    def _read_targets(self, y: Any, n_rows: int) -> Indices:
        if self.decision_function_shape not in ("ovr", "ovo"):
            raise ValueError(f"decision_function_shape must be 'ovr' or 'ovo'; got {self.decision_function_shape!r}.")
        flag("break_ties", self.break_ties)
        y = self._column(y)
        _refuse_continuous(y)
        self.classes_, labels = encode_labels(y, n_rows)
        self.class_weight_ = self._class_weights(y)
        return labels

    def _class_weights(self, y: np.ndarray) -> Floats:
        if self.class_weight is None:
            return np.ones(len(self.classes_))
        weights = compute_class_weight(self.class_weight, classes=self.classes_, y=y)
        if not (np.isfinite(weights) & (weights >= 0)).all():
            raise ValueError(f"class_weight must be finite and not negative; got {self.class_weight!r}.")
        return weights

    def _train(self, data: Data, y: Indices, weights: Floats, settings: Settings, start: Floats | None) -> Trained:
        n_classes = len(self.classes_)
        start = start if start is not None and len(start) == n_classes - 1 else None
        random = check_random_state(self.random_state) if _wants_probabilities(self.probability) else None
        whole = Classifier(data, y, n_classes, weights * self.class_weight_[y], settings)
        trained, self._platt = self._fit_pairs(whole, start), None
        if random is not None:
            fit = partial(self._fit_pairs, start=None)
            self._platt = calibrate(whole, trained, fit, weights, self.class_weight_, random)
        return trained

    def decision_function(self, X: Any) -> Floats:
        """Float64 decision values: one a row for two classes; otherwise one a class ("ovr") or a pair ("ovo")."""
        decisions = self._decision(X)
        if len(self.classes_) == 2:
            return 0.0 - decisions[:, 0]
        return decisions if self.decision_function_shape == "ovo" else _class_scores(decisions, len(self.classes_))

    def predict(self, X: Any) -> np.ndarray:
        """The class that wins the most pairs."""
        self._require_fitted()
        if self.break_ties and self.decision_function_shape == "ovo":
            raise ValueError("break_ties must be False when decision_function_shape is 'ovo'")
        if self.break_ties and len(self.classes_) > 2:
            return self.classes_[self.decision_function(X).argmax(axis=1)]
        return self.classes_[self._winners(X)]

    @available_if(_offers_probabilities)
    def predict_proba(self, X: Any) -> Floats:
        """Each class's probability, in the order of `classes_`. The likeliest class need not be `predict`'s."""
        decisions = self._decision(X)
        if self._platt is None:
            raise NotFittedError("predict_proba is not available when fitted with probability=False")
        # Coupling stops at a tolerance, so a model from a LIBSVM file sweeps its classes in the file's order.
        return probabilities(decisions, self._platt, len(self._model.counts), getattr(self._model, "listed", None))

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


def _refuse_continuous(y: np.ndarray) -> None:
    """Labels may be of any type, but fractions mean that a regressor was wanted."""
    if y.dtype.kind == "O":
        y = np.array([label for label in y if isinstance(label, (float, np.floating))])
    if y.dtype.kind == "c":
        raise ValueError("Complex data not supported: y must be real.")
    if y.dtype.kind == "f" and (np.rint(y) != y).any():
        require_finite("y", y)
        raise ValueError("Unknown label type: continuous. y has fractions, so use SVR, or turn the labels into text.")


def _class_scores(decisions: Floats, n_classes: int) -> Floats:
    """Each class's votes, plus its summed decision values squeezed into (−1/3, 1/3) to break ties."""
    first = class_pairs(n_classes)[0]
    votes, confidence = np.zeros((2, len(decisions), n_classes))
    for a in range(n_classes - 1):
        begin = np.searchsorted(first, a)
        against_later = decisions[:, begin : begin + n_classes - 1 - a]
        wins = against_later >= 0
        votes[:, a] += wins.sum(axis=1)
        votes[:, a + 1 :] += ~wins
        confidence[:, a] += against_later.sum(axis=1)
        confidence[:, a + 1 :] -= against_later
    return votes + confidence / (3 * (np.abs(confidence) + 1))


class SVC(BaseSVC):
    """C-support vector classification: a drop-in for sklearn.svm.SVC.

    It takes scikit-learn's parameters, and also `n_jobs`, `max_time` and `warm_start`. `C=inf` asks
    for the hard margin. The fitted `kkt_` is the float64 certificate.
    """

    C: Any
    _sklearn_name = "SVC"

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
    ) -> None:
        self._keep_parameters(locals())

    def _read_targets(self, y: Any, n_rows: int) -> Indices:
        cost(self.C)
        return super()._read_targets(y, n_rows)

    def _fit_pairs(self, classifier: Classifier, start: Floats | None) -> Trained:
        return classifier.fit_c(float(self.C), start)


class NuSVC(BaseSVC):
    """ν-support vector classification: a drop-in for sklearn.svm.NuSVC.

    It takes scikit-learn's parameters, and also `n_jobs`, `max_time` and `warm_start`. The fitted
    `kkt_` is the float64 certificate, of the solution before it is divided by its margin.
    """

    nu: Any
    _sklearn_name = "NuSVC"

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
    ) -> None:
        self._keep_parameters(locals())

    def _read_targets(self, y: Any, n_rows: int) -> Indices:
        number("nu", self.nu, 0, 1, inclusive="high")
        return super()._read_targets(y, n_rows)

    def _fit_pairs(self, classifier: Classifier, start: Floats | None) -> Trained:
        return classifier.fit_nu(float(self.nu), start)
