"""Turns a `scoring` argument into named scores."""

import warnings
from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np
from sklearn.metrics import check_scoring

from fastsmo._checks.typing import Floats


class Scoring:
    """Any `scoring` that GridSearchCV takes. A single metric is named "score"."""

    def __init__(self, estimator: Any, scoring: Any) -> None:
        check_scoring(estimator, scoring)
        several = isinstance(scoring, (list, tuple, set))
        given = {name: name for name in scoring} if several else scoring
        given = given if isinstance(given, dict) else {"score": scoring}
        self.scorers = {
            name: _accuracy if metric in (None, "accuracy") else check_scoring(estimator, metric)
            for name, metric in given.items()
        }
        # scikit-learn's named metrics see only a model's outputs. A caller's function may look at anything.
        self.inspects_model = any(callable(metric) for metric in given.values())
        self.only_accuracy = all(scorer is _accuracy for scorer in self.scorers.values())

    def __call__(self, model: Any, X: Any, y: Any, weights: Floats | None) -> dict[str, float]:
        scores: dict[str, Any] = {}
        for name, scorer in self.scorers.items():
            result = _weighted(scorer, model, X, y, weights)
            scores |= result if isinstance(result, dict) else {name: result}
        for name, score in scores.items():
            if not isinstance(score, Real) and getattr(score, "shape", None) != ():
                raise ValueError(f"scoring must return a number, but {name!r} is {score!r}.")
        return {name: float(score) for name, score in scores.items()}


def _weighted(scorer: Callable[..., Any], model: Any, X: Any, y: Any, weights: Floats | None) -> Any:
    if weights is not None:
        try:
            return scorer(model, X, y, sample_weight=weights)
        except TypeError as error:  # a scorer does not publish whether its metric takes weights
            if "unexpected keyword argument 'sample_weight'" not in str(error):
                raise
        warnings.warn(f"The scorer {scorer} takes no sample_weight, so its scores are unweighted.", stacklevel=2)
    return scorer(model, X, y)


def _accuracy(model: Any, X: Any, y: Any, sample_weight: Floats | None = None) -> float:
    """accuracy_score, without the input checks, which take longer than a small fit."""
    if sample_weight is not None and not sample_weight.any():
        raise ValueError("sample_weight is zero for every held-out row, so the fold has no score.")
    return float(np.average(model.predict(X) == y, weights=sample_weight))
