"""LinearSVC and LinearSVR."""

import sys
from abc import ABCMeta, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse as sp
from sklearn import svm
from sklearn.base import RegressorMixin

from fastsmo._checks.docstrings import shared_docs
from fastsmo._checks.inputs import as_matrix, as_vector, as_weights, encode_labels, flag, integer, number
from fastsmo._checks.settings import Settings, make_settings
from fastsmo._checks.state import State, describe_matrix, floats, restore_classes, restore_matrix
from fastsmo._checks.threads import thread_count
from fastsmo._checks.typing import Floats, Indices, Matrix
from fastsmo._checks.warn import warn_unconverged
from fastsmo._engine._runtime import Team
from fastsmo._estimators.base import COLUMN_ATTRIBUTES, Estimator, all_or_nothing, as_csr, class_weights
from fastsmo._estimators.tensors import ScoresTensors
from fastsmo._kernels.data import FeatureData
from fastsmo._kernels.layout import drop_empty_columns
from fastsmo._model.labels import plane_classes, plane_decisions
from fastsmo._model.planes import as_planes, in_product_order, linear_outputs
from fastsmo._training.crammer_singer import train_crammer_singer
from fastsmo._training.endings import describe_violation, status_of, warn_if_short
from fastsmo._training.l1 import start_from_planes, train_l1
from fastsmo._training.linear import Objective, Planes, balancing_weights, linear_data, train_linear
from fastsmo._training.progress import progress_bar
from fastsmo._training.report import restore_report

SLOPES_AT_ZERO = {"squared_hinge": 2.0, "log": 0.5}  # of each loss, at an output of 0


class LinearSVM(Estimator, metaclass=ABCMeta):
    C: Any
    loss: Any
    dual: Any
    tol: Any
    fit_intercept: Any
    intercept_scaling: Any
    verbose: Any
    max_iter: Any
    max_time: Any
    n_jobs: Any
    warm_start: Any

    _losses: ClassVar[tuple[str, str]]  # plain and squared
    _duals: Floats | None = None  # for the next warm start; no file or pickle holds them
    _fitted_attributes: ClassVar[tuple[str, ...]] = (
        *("coef_", "intercept_", "n_iter_", "kkt_", "fit_status_", "_duals"),
        *COLUMN_ATTRIBUTES,
    )

    @abstractmethod
    def _objective(self, rows: Indices, y: Any, weights: Floats) -> Objective:
        """Checks y and the model's own parameters."""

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
            C = self._cost()
            warm = flag("warm_start", self.warm_start)
            X = as_matrix(self._table(X, reset=True), finite=False)
            objective = self._objective(np.arange(X.shape[0]), y, as_weights(sample_weight, X.shape[0]))
            data = linear_data(X, settings)
            start = self._start(data, objective) if warm and self._has_state() else None
            with progress_bar(settings, self.verbose) as shown:
                (planes,) = self._trainer()(data, objective, np.array([C]), shown, start, keep_duals=warm)
            self._adopt_planes(planes)
            if status_of(planes.figures) == "max_iter":  # it opens with scikit-learn's words, which filters match
                figure = describe_violation(planes.figures, planes.tol)
                warn_unconverged(f"Liblinear failed to converge, increase the number of iterations. {figure}")
            else:
                warn_if_short(planes.figures, planes.tol, "classes")
        return self

    def to_sklearn(self) -> Any:
        """A fitted scikit-learn estimator with the same predictions, for tools that accept no other."""
        from fastsmo._estimators.export import export_linear_svm  # loads sklearn.svm, which nothing else needs

        self._require_fitted()
        return export_linear_svm(self)

    def _trainer(self) -> Callable[..., list[Planes]]:
        """What solves this model's problem. It takes train_linear's arguments."""
        return train_linear

    def _cost(self) -> float:
        return number("C", self.C, 0)

    def _settings(self) -> Settings:
        settings = make_settings(
            tol=self.tol, cache_size=200, max_iter=None, max_time=self.max_time, n_jobs=self.n_jobs
        )
        rounds = -1 if self.max_iter is None else integer("max_iter", self.max_iter, -1)
        return replace(settings, max_rounds=sys.maxsize if rounds == -1 else rounds)

    def _is_squared(self) -> bool:
        if not (isinstance(self.loss, str) and self.loss in self._losses):
            raise ValueError(f"loss must be {' or '.join(map(repr, self._losses))}; got {self.loss!r}.")
        if self.dual != "auto":
            flag("dual, unless it is 'auto',", self.dual)
        return self.loss == self._losses[1]

    def _scaling(self) -> float:
        scaling = number("intercept_scaling", self.intercept_scaling, 0, 1e75)
        return scaling if flag("fit_intercept", self.fit_intercept) else 0.0

    def _start(self, data: FeatureData, objective: Objective) -> Floats | None:
        X = data.X
        if as_planes(self.coef_).shape != (objective.n_outputs, X.shape[1]):
            return None
        if self._duals is not None and self._duals.shape[1] == len(objective.rows):
            return self._duals
        return objective.implied_duals(self._outputs(X, Team(thread_count(self.n_jobs)))[:, objective.rows])

    def _adopt_planes(self, planes: Planes) -> None:
        classes = getattr(self, "classes_", None)
        self._hold(planes.coef)
        self.intercept_ = planes.intercept if self.fit_intercept else 0.0
        self.n_iter_ = int(planes.figures["rounds"].max())
        self._duals = planes.duals
        self.kkt_ = planes.report(classes if len(planes.figures) > 1 else None)
        self.fit_status_ = int(not self.kkt_.ok)

    def _hold(self, planes: Matrix) -> None:
        self.coef_ = as_csr(planes) if sp.issparse(planes) else planes if hasattr(self, "classes_") else planes[0]

    def _outputs(self, X: Matrix, team: Team) -> Floats:
        """[output, row]"""
        planes = as_planes(self.coef_)
        if X.shape[1] != planes.shape[1]:
            raise ValueError(f"X has {X.shape[1]} features, but coef_ has {planes.shape[1]}.")
        return linear_outputs(X, planes, self.intercept_, team)

    def _decision(self, X: Any) -> Floats:
        self._require_fitted()
        team = Team(thread_count(self.n_jobs))
        return self._outputs(as_matrix(self._table(X, reset=False), finite=False, team=team), team)

    def _describe(self, *, sharing: bool = False) -> State:
        report, coef = getattr(self, "kkt_", None), as_planes(self.coef_)  # a caller may have set the weights by hand
        return self._describe_columns() | {
            "coef": describe_matrix(coef) if sp.issparse(coef) else coef,
            "width": coef.shape[1],
            "intercept": np.asarray(self.intercept_, np.float64),
            "certificate": None if report is None else report._describe(),
            "n_iter": getattr(self, "n_iter_", 0),
        }

    def _restore(self, state: State) -> None:
        classes = getattr(self, "classes_", None)
        n_outputs = 1 if classes is None or len(classes) == 2 else len(classes)
        coef = restore_matrix(state, "coef", n_outputs, integer("width", state["width"], 1))
        if state["n_features_in"] not in (None, coef.shape[1]):
            raise ValueError("n_features_in is not the model's number of features.")
        self._hold(coef if sp.issparse(coef) else in_product_order(coef))
        intercept = floats(state, "intercept", (n_outputs,) if np.ndim(state["intercept"]) else ())
        self.intercept_ = intercept if np.ndim(state["intercept"]) else intercept.item()
        self.n_iter_ = integer("n_iter", state["n_iter"], 0)
        self.kkt_ = None  # type: ignore[assignment]
        if state["certificate"] is not None:
            joint = np.shape(state["certificate"]["ok"]) == (1,)  # Crammer and Singer's classes make one problem
            self.kkt_ = restore_report(state["certificate"], *((1, None) if joint else (n_outputs, classes)))
            self.fit_status_ = int(not self.kkt_.ok)
        self._restore_columns(state)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


# Libraries ask isinstance, and scikit-learn's class takes no virtual subclasses.
@shared_docs
class LinearSVC(ScoresTensors, LinearSVM, svm.LinearSVC):
    """Linear classification: a drop-in for `sklearn.svm.LinearSVC`, whose every fit is certified.

    It minimises ½‖w‖² + C Σ weight × loss. Unlike ``SVC(kernel="linear")``, it penalises the intercept, sets each
    class against the rest, and keeps only w and b. Raw columns, such as Unix times, need no scaling.

    Parameters
    ----------
    penalty : {"l2", "l1"}, default="l2"
        "l1" puts ‖w‖₁ in place of ½‖w‖², so that most weights are exactly zero. It needs the squared hinge, and
        refuses ``dual=True``.
    loss : {"squared_hinge", "hinge"}, default="squared_hinge"
        The hinge is the distance by which a row falls short of the margin.
    multi_class : {"ovr", "crammer_singer"}, default="ovr"
        "crammer_singer" fits all the classes as one problem, in which `penalty` and `loss` play no part.
    class_weight : dict, "balanced" or None, default=None
        Multiplies the sample weights of each class. "balanced" weighs each by the inverse of its total sample weight.
        Against the rest, a class's weight counts only in its own problem.
    C : float, default=1.0
        The cost of an error. It must be finite.
    {fit_intercept, intercept_scaling, tol}
    max_iter : int or None, default=1000
        The most iterations for each class. One is a pass over the rows, a Newton step or a round of SMO. None or -1 is
        no limit.
    max_time : float or None, default=None
        The most seconds of search. None is no limit.
    {n_jobs}
    warm_start : bool, default=False
        Start from the last fit, unless the number of features or classes has changed.
    {verbose}
    dual : "auto" or bool, default="auto"
        It changes no result. The solver chooses its own method.
    random_state : int, RandomState or None, default=None
        It changes nothing, as no fit is random.

    Attributes
    ----------
    coef_ : ndarray of shape (n_classes, n_features), or (1, n_features) for two classes
        The weights. It is a sparse matrix if it would have over 2**28 entries and most columns of a sparse X are empty.
    intercept_ : ndarray or float
        One for each row of `coef_`, or 0.0 with ``fit_intercept=False``.
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    n_iter_ : int
        The most iterations that any class took.
    {linear attributes}

    See Also
    --------
    l1_min_c : The C at which the l1 penalty first allows a weight.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from fastsmo import LinearSVC
    >>> X, y = load_wine(return_X_y=True)
    >>> model = LinearSVC().fit(X, y)
    >>> model.coef_.shape, model.kkt_.pairs[2, None].ok
    ((3, 13), True)
    """

    penalty: Any
    multi_class: Any
    class_weight: Any
    _is_public = True
    _sklearn_name = "LinearSVC"
    _losses = ("hinge", "squared_hinge")
    _fitted_attributes = (*LinearSVM._fitted_attributes, "classes_")

    def __init__(
        self,
        penalty: str = "l2",
        loss: str = "squared_hinge",
        *,
        dual: bool | str = "auto",
        tol: float = 1e-4,
        C: float = 1.0,
        multi_class: str = "ovr",
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: dict[Any, float] | str | None = None,
        verbose: int = 0,
        random_state: Any = None,
        max_iter: int | None = 1000,
        n_jobs: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
    ) -> None:
        self._keep_parameters(locals())

    def _objective(self, rows: Indices, y: Any, weights: Floats) -> Objective:
        self._trainer()
        self.classes_, labels = self._read_labels(y, len(rows))
        if np.count_nonzero(np.bincount(labels, weights)) < 2:
            raise ValueError("Only one class has any weight, and a fit needs two classes.")
        if isinstance(self.class_weight, str) and self.class_weight == "balanced":
            by_class = balancing_weights(labels, weights)
        else:
            by_class = class_weights(self.class_weight, self.classes_, labels)
        return Objective.on(rows, labels, weights, by_class, self._is_squared(), 0.0, self._scaling())

    def _trainer(self) -> Callable[..., list[Planes]]:
        for name, choices in ("penalty", ("l2", "l1")), ("multi_class", ("ovr", "crammer_singer")):
            if not (isinstance(value := getattr(self, name), str) and value in choices):
                raise ValueError(f"{name} must be {choices[0]!r} or {choices[1]!r}; got {value!r}.")
        if self.multi_class == "crammer_singer":
            return train_crammer_singer
        if self.penalty == "l2":
            return train_linear
        if not self._is_squared() or (self.dual != "auto" and self.dual):
            raise ValueError(  # it opens with scikit-learn's words
                "Unsupported set of arguments: the l1 penalty needs the squared hinge, and has no dual form. "
                f"Parameters: penalty='l1', loss={self.loss!r}, dual={self.dual!r}"
            )
        return train_l1

    def _start(self, data: FeatureData, objective: Objective) -> Floats | None:
        planes = as_planes(self.coef_)
        if self._trainer() is not train_l1 or planes.shape != (objective.n_outputs, data.X.shape[1]):
            return super()._start(data, objective)
        return start_from_planes(data, objective, planes, self.intercept_)

    def decision_function(self, X: Any) -> Floats:
        """Float64 decision values: one a row for two classes, and otherwise one a class."""
        return plane_decisions(self._decision(X))

    def predict(self, X: Any) -> np.ndarray:
        """The class with the largest decision value."""
        classes = plane_classes(self._decision(X))  # first, as it checks that the model is fitted
        return self.classes_[classes]

    def sparsify(self) -> Self:
        """Hold `coef_` as a sparse matrix."""
        self._require_fitted()
        self.coef_ = as_csr(self.coef_)
        return self

    def densify(self) -> Self:
        """Hold `coef_` as an array, as it is after a fit."""
        self._require_fitted()
        if sp.issparse(self.coef_):
            self.coef_ = in_product_order(self.coef_.toarray())
        return self

    def _describe(self, *, sharing: bool = False) -> State:
        return super()._describe() | {"classes": np.asarray(self.classes_)}

    def _restore(self, state: State) -> None:
        self.classes_ = restore_classes(state)
        super()._restore(state)


@shared_docs
class LinearSVR(ScoresTensors, RegressorMixin, LinearSVM):
    """Linear regression: a drop-in for `sklearn.svm.LinearSVR`, whose every fit is certified.

    It minimises ½‖w‖² + C Σ weight × loss. Unlike ``SVR(kernel="linear")``, it penalises the intercept, and keeps only
    w and b. Raw columns, such as Unix times, need no scaling.

    Parameters
    ----------
    epsilon : float, default=0.0
        Half the width of the tube, inside which an error costs nothing.
    loss : {"epsilon_insensitive", "squared_epsilon_insensitive"}, default="epsilon_insensitive"
        A target's distance outside the tube, or its square.
    C : float, default=1.0
        The cost of an error. It must be finite.
    {fit_intercept, intercept_scaling, tol}
    max_iter : int or None, default=1000
        The most iterations. One is a pass over the rows, a Newton step or a round of SMO. None or -1 is
        no limit.
    max_time : float or None, default=None
        The most seconds of search. None is no limit.
    {n_jobs}
    warm_start : bool, default=False
        Start from the last fit, unless the number of features has changed.
    {verbose}
    dual : "auto" or bool, default="auto"
        It changes no result. The solver chooses its own method.
    random_state : int, RandomState or None, default=None
        It changes nothing, as no fit is random.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
        The weights. It is a sparse row if it would have over 2**28 entries and most columns of a sparse X are empty.
    intercept_ : ndarray of shape (1,) or float
        It is 0.0 with ``fit_intercept=False``.
    n_iter_ : int
        The iterations taken.
    {linear attributes}

    Examples
    --------
    >>> import numpy as np
    >>> from fastsmo import LinearSVR
    >>> X = np.random.default_rng(0).normal(size=(200, 2))
    >>> model = LinearSVR().fit(X, X @ [3, -2] + 1)
    >>> model.coef_.round(2)
    array([ 3., -2.])
    """

    epsilon: Any
    _is_public = True
    _sklearn_name = "LinearSVR"
    _losses = ("epsilon_insensitive", "squared_epsilon_insensitive")

    def __init__(
        self,
        *,
        epsilon: float = 0.0,
        tol: float = 1e-4,
        C: float = 1.0,
        loss: str = "epsilon_insensitive",
        fit_intercept: bool = True,
        intercept_scaling: float = 1.0,
        dual: bool | str = "auto",
        verbose: int = 0,
        random_state: Any = None,
        max_iter: int | None = 1000,
        n_jobs: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
    ) -> None:
        self._keep_parameters(locals())

    def _objective(self, rows: Indices, y: Any, weights: Floats) -> Objective:
        targets, epsilon = (
            as_vector("y", self._column(y), len(rows)),
            number("epsilon", self.epsilon, 0, inclusive="low"),
        )
        return Objective.on(rows, targets, weights, None, self._is_squared(), epsilon, self._scaling())

    def predict(self, X: Any) -> Floats:
        """The fitted function at each row, in float64."""
        return self._decision(X)[0]


def l1_min_c(
    X: Any,
    y: Any,
    *,
    loss: str = "squared_hinge",
    fit_intercept: bool = True,
    intercept_scaling: float = 1.0,
    sample_weight: Any = None,
) -> float:
    """The C at or below which a model with the l1 penalty has no weights at all: a drop-in for sklearn.svm.l1_min_c.

    Parameters
    ----------
    X : array or sparse matrix of shape (n_samples, n_features)
    y : array of shape (n_samples,)
        The labels. With more than two classes, the result is the least of those of each against the rest.
    loss : {"squared_hinge", "log"}, default="squared_hinge"
        That of `LinearSVC`, or of logistic regression.
    fit_intercept : bool, default=True
    intercept_scaling : float, default=1.0
        As in the fit. The intercept is penalised, so it counts as a weight.
    sample_weight : array of shape (n_samples,), default=None
        As in the fit.

    Returns
    -------
    float

    Examples
    --------
    >>> from fastsmo import l1_min_c
    >>> l1_min_c([[-1.0], [1.0]], [0, 1])
    0.25
    """
    if not (isinstance(loss, str) and loss in SLOPES_AT_ZERO):
        raise ValueError(f"loss must be 'squared_hinge' or 'log'; got {loss!r}.")
    scaling = number("intercept_scaling", intercept_scaling, 0) * flag("fit_intercept", fit_intercept)
    X = as_matrix(X)
    X = drop_empty_columns(X)[0] if sp.issparse(X) else X
    labels = encode_labels(y, X.shape[0])[1]
    weights = as_weights(sample_weight, X.shape[0])
    by_class = sp.csr_array((weights, (labels, np.arange(len(labels))))) @ X
    sums = np.column_stack([by_class.toarray() if sp.issparse(X) else by_class, scaling * np.bincount(labels, weights)])
    steepest = np.abs(2 * sums - sums.sum(axis=0)).max()
    if not steepest:
        raise ValueError("Ill-posed l1_min_c calculation: l1 will always select zero coefficients for this data")
    return float(1 / (SLOPES_AT_ZERO[loss] * steepest))
