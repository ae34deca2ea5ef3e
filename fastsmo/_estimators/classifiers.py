"""SVC and NuSVC."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state
from sklearn.utils.metaestimators import available_if

from fastsmo._checks.inputs import flag, number
from fastsmo._checks.settings import Settings
from fastsmo._checks.state import State, floats, restore_classes
from fastsmo._checks.typing import Floats, Indices
from fastsmo._estimators.base import class_weights
from fastsmo._estimators.kernel_svm import KernelSVM
from fastsmo._estimators.tensors import ScoresTensors
from fastsmo._kernels.data import Data
from fastsmo._model.pairs import class_scores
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
        self.class_weight_, self._platt = class_weights(self.class_weight, self.classes_, labels), None
        return labels

    def _samples_of(self, targets: Indices, weights: Floats) -> Samples:
        return Samples.single(weights * self.class_weight_[targets], targets, len(self.classes_))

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
        if len(self.classes_) == 2:
            return 0.0 - outputs[0]
        return outputs.T if self.decision_function_shape == "ovo" else class_scores(outputs, len(self.classes_))

    def decision_function(self, X: Any) -> Floats:
        """Float64 decision values: one a row for two classes; otherwise one a class ("ovr") or a pair ("ovo")."""
        return self._decision(X, self._decisions_of)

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
        self.classes_, self.class_weight_, self._platt = record.classes, np.ones(len(record.classes)), record.sigmoids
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


class SVC(BaseSVC):
    """C-support vector classification: a drop-in for sklearn.svm.SVC.

    It takes scikit-learn's parameters, and also `n_jobs`, `max_time`, `warm_start` and `device`. `C=inf` asks
    for the hard margin. The fitted `kkt_` is the float64 certificate.
    """

    C: Any
    _is_public, _sklearn_name, _svm_type = True, "SVC", CSvc.svm_type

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


class NuSVC(BaseSVC):
    """ν-support vector classification: a drop-in for sklearn.svm.NuSVC.

    It takes scikit-learn's parameters, and also `n_jobs`, `max_time`, `warm_start` and `device`. The fitted
    `kkt_` is the float64 certificate, of the solution before it is divided by its margin.

    Two classes that overlap too much have no margin at a small `nu`. They are fitted at a nearby larger one, with a
    warning, and `nu_` holds the value that was used and certified for each pair of classes. It is None for a
    model whose file does not say.
    """

    nu: Any
    nu_: Floats | None
    _is_public, _sklearn_name, _svm_type = True, "NuSVC", NuSvc.svm_type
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
