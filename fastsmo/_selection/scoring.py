"""SVCCV's `scoring` argument, as named scores that take the rows' weights wherever they can."""

from typing import Any

from sklearn.metrics import check_scoring

from fastsmo._checks.typing import Floats
from fastsmo._checks.warn import warn
from fastsmo._selection.questions import Scores


class NamedScores(Scores):
    """Any `scoring` that GridSearchCV takes. A single metric is named "score"."""

    def __init__(self, estimator: Any, scoring: Any, weights: Floats | None) -> None:
        check_scoring(estimator, scoring)
        given = {name: name for name in scoring} if isinstance(scoring, (list, tuple, set)) else scoring
        given = given if isinstance(given, dict) else {"score": scoring}
        super().__init__(None, {} if weights is None else {"sample_weight": weights})
        self.named = {name: check_scoring(estimator, metric) for name, metric in given.items()}

    def _call_scorer(self, model: Any, X: Any, *y: Any, **parameters: Any) -> dict[str, Any]:
        sample_weight = parameters.get("sample_weight")
        if sample_weight is not None and not sample_weight.any():
            raise ValueError("sample_weight is zero for every held-out row, so the fold has no score.")
        scores: dict[str, Any] = {}
        for name, scorer in self.named.items():
            result = _weighted(scorer, model, X, y[0], sample_weight)
            scores |= result if isinstance(result, dict) else {name: result}
        return scores


def _weighted(scorer: Any, model: Any, X: Any, y: Any, weights: Floats | None) -> Any:
    if weights is not None:
        try:
            return scorer(model, X, y, sample_weight=weights)
        except TypeError as error:  # a scorer does not publish whether its metric takes weights
            if "unexpected keyword argument 'sample_weight'" not in str(error):
                raise
        warn(f"The scorer {scorer} takes no sample_weight, so its scores are unweighted.")
    return scorer(model, X, y)
