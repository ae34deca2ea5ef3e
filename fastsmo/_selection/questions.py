"""What a tool wants to know of each fit: its scores, or its predictions."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from numbers import Number
from typing import Any

import numpy as np
from sklearn import get_config, metrics
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_classifier
from sklearn.utils import _safe_indexing
from sklearn.utils.metaestimators import available_if

from fastsmo._checks.inputs import count_rows
from fastsmo._checks.typing import Floats, Indices

Metric = Callable[[Any, Any, Floats | None], float]


class Answers(BaseEstimator):
    """Stands in for a fitted SVM whose responses on some rows are known already. It ignores X."""

    def __init__(self, svm: Any, classes: np.ndarray | None, responses: dict[str, Any]) -> None:
        self.svm, self.classes, self.responses = svm, classes, responses

    @property
    def classes_(self) -> np.ndarray | None:
        return self.classes

    def predict(self, X: Any) -> Any:
        return self.responses["predict"]

    @available_if(lambda self: hasattr(self.svm, "decision_function"))
    def decision_function(self, X: Any) -> Floats:
        return self.responses["decision_function"]

    @available_if(lambda self: hasattr(self.svm, "predict_proba"))
    def predict_proba(self, X: Any) -> Floats:
        return self.responses["predict_proba"]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        return (ClassifierMixin if is_classifier(self.svm) else RegressorMixin).score(self, X, y, sample_weight)

    def __sklearn_tags__(self) -> Any:
        return self.svm.__sklearn_tags__()


class Question(ABC):
    on_train = False  # it is asked about the training rows too
    keeps_model = False

    @abstractmethod
    def methods(self, svm: Any) -> set[str] | None:
        """The SVM's methods that it will call; None if it may look at anything."""

    @abstractmethod
    def ask(self, model: Any, X: Any, y: Any, rows: Indices) -> Any:
        """X has only `rows`, and y has them all. The model may be Answers, and X is then None."""


class Predictions(Question):
    def __init__(self, method: str) -> None:
        self.method = method

    def methods(self, svm: Any) -> set[str]:
        return {self.method}

    def ask(self, model: Any, X: Any, y: Any, rows: Indices) -> Any:
        return getattr(model, self.method)(X)


class Scores(Question):
    """From any scorer of scikit-learn's. Each of `parameters` that has one value a row is given for the rows scored."""

    def __init__(
        self, scorer: Any, parameters: dict[str, Any], on_train: bool = False, keeps_model: bool = False
    ) -> None:
        self.scorer, self.parameters, self.on_train, self.keeps_model = scorer, parameters or {}, on_train, keeps_model
        self.named: dict[Any, Any] = getattr(scorer, "_scorers", {None: scorer})

    def methods(self, svm: Any) -> set[str] | None:
        routed = self.parameters and get_config()["enable_metadata_routing"]  # they may be meant for earlier steps
        if self.keeps_model or routed:
            return None
        methods = set()
        for scorer in self.named.values():
            if not type(scorer).__module__.startswith("sklearn.metrics."):
                return None
            choices = np.atleast_1d(getattr(scorer, "_response_method", "predict")).tolist()
            methods.add(next((method for method in choices if hasattr(svm, method)), choices[0]))
        return methods

    def ask(self, model: Any, X: Any, y: Any, rows: Indices) -> Any:
        parameters = self.parameters and take_parameters(self.parameters, count_rows(y), rows)
        scores = self._quick(model, y, rows, parameters) if isinstance(model, Answers) else None
        if scores is not None:
            return scores.get(None, scores)
        targets = () if y is None else (_safe_indexing(y, rows),)
        return _as_numbers(self._call_scorer(model, X, *targets, **parameters))

    def _call_scorer(self, model: Any, X: Any, *y: Any, **parameters: Any) -> Any:
        return self.scorer(model, X, *y, **parameters)

    def _quick(self, model: Answers, y: Any, rows: Indices, parameters: dict[str, Any]) -> dict[Any, float] | None:
        """The usual metrics without scikit-learn's input checks, which take longer than a small fit."""
        if y is None or parameters.keys() - {"sample_weight"}:
            return None
        y, weights, scores = np.asarray(y).reshape(-1)[rows], parameters.get("sample_weight"), {}
        if weights is not None and not (np.ndim(weights) == 1 and np.any(weights)):
            return None
        for name, scorer in self.named.items():
            metric = _quick_metric(scorer, model.classes is not None)
            if metric is None:
                return None
            scores[name] = getattr(scorer, "_sign", 1) * metric(y, model.responses["predict"], weights)
        return scores if sum(scores.values()) == sum(scores.values()) else None  # scikit-learn explains a NaN


def take_parameters(parameters: dict[str, Any], n_rows: int, rows: Indices) -> dict[str, Any]:
    """Of each one that has a value for every row, these rows' values."""

    def take(value: Any) -> Any:
        by_row = isinstance(value, (list, tuple)) or len(getattr(value, "shape", ())) > 0
        return _safe_indexing(value, rows) if by_row and count_rows(value) == n_rows else value

    return {name: take(value) for name, value in parameters.items()}


def _as_numbers(scores: Any) -> Any:
    if isinstance(scores, dict):
        return {name: _as_numbers(score) for name, score in scores.items()}
    scores = scores.item() if hasattr(scores, "item") else scores
    if not isinstance(scores, Number):
        raise ValueError(f"scoring must return a number; got {scores!r}.")
    return scores


def _accuracy(y: Any, predicted: Any, weights: Floats | None) -> float:
    correct = y == predicted
    return np.count_nonzero(correct) / len(y) if weights is None else float(np.average(correct, weights=weights))


def _squared_error(y: Any, predicted: Any, weights: Floats | None) -> float:
    return float(np.average(np.square(y - np.asarray(predicted, float)), weights=weights))


def _r2(y: Any, predicted: Any, weights: Floats | None) -> float:
    spread = _squared_error(y, np.average(y.astype(float), weights=weights), weights)
    return 1 - _squared_error(y, predicted, weights) / spread if spread > 0 else np.nan


QUICK_METRICS: dict[tuple[Any, bool], Metric] = {
    (metrics.accuracy_score, True): _accuracy,
    (metrics.r2_score, False): _r2,
    (metrics.mean_squared_error, False): _squared_error,
    ("own score", True): _accuracy,
    ("own score", False): _r2,
}


def _quick_metric(scorer: Any, classifies: bool) -> Metric | None:
    if getattr(scorer, "_kwargs", None) or getattr(scorer, "_response_method", "predict") != "predict":
        return None
    return QUICK_METRICS.get((getattr(scorer, "_score_func", "own score"), classifies))
