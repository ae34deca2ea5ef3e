"""scikit-learn's cross-validation functions, with the kernel work shared among their fits."""

from typing import Any

from sklearn import model_selection as theirs

from fastsmo._selection import sharers
from fastsmo._selection.interception import sharing, with_names


def _public(function: Any) -> Any:
    function.__module__ = "fastsmo"  # where pickles find it
    function.__doc__ = f"scikit-learn's {function.__name__}. The fits of a fastsmo estimator share their kernel work."
    return function


cross_validate = _public(sharing(theirs.cross_validate, "_fit_and_score", sharers.fit_and_score))
cross_val_score = _public(with_names(theirs.cross_val_score, cross_validate=cross_validate))
cross_val_predict = _public(sharing(theirs.cross_val_predict, "_fit_and_predict", sharers.fit_and_predict))
permutation_test_score = _public(
    sharing(theirs.permutation_test_score, "_permutation_test_score", sharers.permutation_scores)
)
