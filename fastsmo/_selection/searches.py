"""GridSearchCV and RandomizedSearchCV."""

from typing import Any, Self

from sklearn import model_selection

from fastsmo._estimators.base import all_or_nothing
from fastsmo._selection.interception import sharing
from fastsmo._selection.sharers import fit_and_score

_fit = sharing(model_selection.GridSearchCV.fit, "_fit_and_score", fit_and_score)  # both classes inherit it


class _SharingSearch:
    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """As in scikit-learn. If it fails or is interrupted, the search stays as it was."""
        with all_or_nothing(self):
            return _fit(self, X, y, **params)


class GridSearchCV(_SharingSearch, model_selection.GridSearchCV):
    """scikit-learn's GridSearchCV. Fits of fastsmo's estimators, bare or ending a Pipeline, share their work."""

    __module__ = "fastsmo"  # where pickles find it


class RandomizedSearchCV(_SharingSearch, model_selection.RandomizedSearchCV):
    """scikit-learn's RandomizedSearchCV. Fits of fastsmo's estimators, bare or ending a Pipeline, share their work."""

    __module__ = "fastsmo"
