"""What a tool wants to know of each fit, and how that is had from held-out outputs with no model built."""

import re
from collections.abc import Callable
from functools import partial
from numbers import Number
from traceback import format_exc
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_classifier
from sklearn.metrics import check_scoring
from sklearn.utils import _safe_indexing
from sklearn.utils.metaestimators import available_if

from fastsmo._checks.typing import Floats, Indices
from fastsmo._checks.warn import warn
from fastsmo._engine._votes import vote
from fastsmo._model.labels import pair_classes, pair_decisions
from fastsmo._training.solutions import Solutions

OUTPUTS_AT_A_TIME = 1 << 21
# The metrics of a classifier that are known to need one method, and no probabilities.
OF_LABELS = re.compile(r"(balanced_)?accuracy|matthews_corrcoef|(f1|precision|recall|jaccard)(_\w+)?")
OF_DECISIONS = ("roc_auc", "average_precision", "top_k_accuracy")
WEIGHTED_ERRORS = re.compile(r"r2|neg_(root_)?mean_(squared|absolute)_error")


class Responses(BaseEstimator):
    """Stands in for a fitted SVM whose responses on some rows are known already. It ignores X."""

    def __init__(self, svm: Any, classes_: np.ndarray | None, known: dict[str, Any]) -> None:
        self.svm = svm
        self.classes_ = classes_
        self.known = known

    @classmethod
    def of_fit(cls, svm: Any, classes: Any, responses: dict, starts: list[int], step: int, fit: int) -> Self:
        """From what `held_out_responses` returns."""
        known = {method: values[step, starts[fit] : starts[fit + 1]] for method, values in responses.items()}
        if classes is not None and "predict" in known:
            known["predict"] = classes[known["predict"]]
        return cls(svm, classes, known)

    def predict(self, X: Any) -> Any:
        return self.known["predict"]

    @available_if(lambda self: hasattr(self.svm, "decision_function"))
    def decision_function(self, X: Any) -> Floats:
        return self.known["decision_function"]

    @available_if(lambda self: hasattr(self.svm, "predict_proba"))
    def predict_proba(self, X: Any) -> Floats:
        return self.known["predict_proba"]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        return (ClassifierMixin if is_classifier(self.svm) else RegressorMixin).score(self, X, y, sample_weight)

    def __sklearn_tags__(self) -> Any:
        return self.svm.__sklearn_tags__()


def held_out_responses(
    solutions: Solutions, svm: Any, methods: set[str], queries: Indices, starts: Indices
) -> dict[str, np.ndarray] | None:
    """By method: [step, query, ...], for each fit's queries laid end to end. A class is given by its index.

    None if they overflow, which a model would report.
    """
    length = max(OUTPUTS_AT_A_TIME // (solutions.Cs.shape[1] * solutions.samples.n_outputs), 16)
    parts: dict[str, list[np.ndarray]] = {method: [] for method in methods}
    for first in range(0, len(queries), length):
        some = queries[first : first + length]
        outputs = solutions.held_out(some, (starts - first).clip(0, len(some)))
        if not np.isfinite(outputs).all():
            return None
        for method, found in parts.items():
            found.append(np.array([_response(svm, solutions.samples.n_classes, method, step) for step in outputs]))
    return {method: np.concatenate(found, axis=1) for method, found in parts.items()}


def _response(svm: Any, n_classes: int, method: str, outputs: Floats) -> np.ndarray:
    """From a Model's [output, row]."""
    if n_classes == 1:
        finds_outliers = method == "predict" and hasattr(svm, "decision_function")
        return 1 - 2 * vote(outputs, 2) if finds_outliers else outputs[0]
    by_pair = svm.decision_function_shape == "ovo"
    decisions = partial(pair_decisions, outputs, n_classes, by_pair)
    if method == "predict":
        return pair_classes(n_classes, by_pair, svm.break_ties, decisions, partial(vote, outputs, n_classes))
    return decisions()


class Predictions:
    """One method's responses."""

    calls_user = False

    def __init__(self, method: str) -> None:
        self.method = method

    def methods(self, svm: Any) -> set[str] | None:
        """Those that it will call; None if held-out outputs are not enough for it."""
        return {self.method} if self.method in ("predict", "decision_function") and hasattr(svm, self.method) else None

    def of(self, model: Any, X: Any, y: Any, rows: Indices) -> Any:
        """X has only `rows`, and y has them all. If the model is Responses, X is None."""
        return getattr(model, self.method)(X)


class Scores:
    """By name, for any `scoring` that GridSearchCV takes. A single metric is named "score"."""

    def __init__(self, estimator: Any, scoring: Any, error_score: Any = "raise", weights: Any = None) -> None:
        self.metrics = _by_name(scoring)
        self.scorers = {name: check_scoring(estimator, metric) for name, metric in self.metrics.items()}
        self.calls_user = any(map(callable, self.metrics.values()))  # who may look at anything in the candidate
        self.may_name_its_own = callable(scoring)
        self.error_score = error_score
        self.weights = None if weights is None else np.asarray(weights)

    def methods(self, svm: Any) -> set[str] | None:
        if self.calls_user:
            return None
        methods = set()
        for metric in self.metrics.values():
            if metric in OF_DECISIONS:
                methods.add("decision_function")
            elif metric is None or OF_LABELS.fullmatch(metric) or not hasattr(svm, "decision_function"):
                methods.add("predict")
            else:
                return None
        return methods

    def of(self, model: Any, X: Any, y: Any, rows: Indices) -> dict[str, Any]:
        weights = None if self.weights is None else self.weights[rows]
        truth = y if y is None else y[rows] if type(y) is np.ndarray else _safe_indexing(y, rows)
        scores: dict[str, Any] = {}
        for name, metric in self.metrics.items():
            score: Any = _quick_score(metric, model, truth, weights) if type(model) is Responses else np.nan
            if score == score:
                scores[name] = score
                continue
            try:
                score = _call(self.scorers[name], model, X, truth, weights)
            except Exception:
                if self.error_score == "raise":
                    raise
                warn(f"Scoring failed. This split's score is set to {self.error_score}. Details:\n{format_exc()}")
                score = self.error_score
            found = score if self.may_name_its_own and isinstance(score, dict) else {name: score}
            scores |= {key: _as_number(value) for key, value in found.items()}
        return scores


def _by_name(scoring: Any) -> dict[str, Any]:
    if isinstance(scoring, list | tuple | set):
        return {name: name for name in scoring}
    return scoring if isinstance(scoring, dict) else {"score": scoring}


def all_take_weights(scoring: Any) -> bool:
    """As far as is known."""
    names = ["accuracy" if metric is None else metric for metric in _by_name(scoring).values()]
    return all(
        isinstance(name, str) and (name in OF_DECISIONS or OF_LABELS.fullmatch(name) or WEIGHTED_ERRORS.fullmatch(name))
        for name in names
    )


def _call(scorer: Any, model: Any, X: Any, y: Any, weights: Floats | None) -> Any:
    arguments = (model, X) if y is None else (model, X, y)
    if weights is not None:
        if not weights.any():
            raise ValueError("sample_weight is zero for every held-out row, so the fold has no score.")
        try:
            return scorer(*arguments, sample_weight=weights)
        except TypeError as error:  # a scorer does not publish whether its metric takes weights
            if "unexpected keyword argument 'sample_weight'" not in str(error):
                raise
        warn(f"The scorer {scorer} takes no sample_weight, so its scores are unweighted.")
    return scorer(*arguments)


def _as_number(score: Any) -> Any:
    score = score.item() if getattr(score, "size", None) == 1 or getattr(score, "ndim", None) == 0 else score
    if not isinstance(score, Number):
        raise ValueError(f"scoring must return a number, got {score!r} ({type(score)}) instead.")
    return score


def _accuracy(y: Any, predicted: Any, weights: Floats | None) -> float:
    correct = y == predicted
    return np.count_nonzero(correct) / len(y) if weights is None else float(np.average(correct, weights=weights))


def _negative_squared_error(y: Any, predicted: Any, weights: Floats | None) -> float:
    return -float(np.average(np.square(y.astype(float) - predicted), weights=weights))


def _r2(y: Any, predicted: Any, weights: Floats | None) -> float:
    spread = _negative_squared_error(y, np.average(y.astype(float), weights=weights), weights)
    return 1 - _negative_squared_error(y, predicted, weights) / spread if spread < 0 else np.nan


# By the metric's name, and whether the model has classes. scikit-learn's checks take longer than a small fit.
QUICK_METRICS: dict[tuple[str | None, bool], Callable[[Any, Any, Floats | None], float]] = {
    (None, True): _accuracy,
    ("accuracy", True): _accuracy,
    (None, False): _r2,
    ("r2", False): _r2,
    ("neg_mean_squared_error", False): _negative_squared_error,
}


def _quick_score(metric: str | None, model: Responses, y: Any, weights: Floats | None) -> float:
    """NaN where scikit-learn's scorer must answer, or explain why it cannot."""
    quick = QUICK_METRICS.get((metric, model.classes_ is not None))
    if quick is None or y is None or (weights is not None and not weights.any()):
        return np.nan
    return quick(np.asarray(y), model.known["predict"], weights)
