"""The column names of data frames, for the functions. Estimators have scikit-learn do the same."""

from typing import Any

import numpy as np

from fastsmo._checks.warn import warn


def column_names(X: Any) -> np.ndarray | None:
    """None unless X has columns, and all their names are text."""
    names = list(getattr(X, "column_names" if hasattr(X, "num_columns") else "columns", ()))
    return np.array(names, object) if names and all(isinstance(name, str) for name in names) else None


def require_columns(X: Any, fitted: np.ndarray | None) -> None:
    names = column_names(X)
    if names is None and fitted is not None:
        warn("X does not have valid feature names, but the model was fitted with feature names")
    elif names is not None and fitted is None:
        warn("X has feature names, but the model was fitted without feature names")
    elif names is not None and fitted is not None and not np.array_equal(names, fitted):
        unseen, missing = sorted(set(names) - set(fitted)), sorted(set(fitted) - set(names))
        cause = f"Unseen at fit time: {unseen[:5]}. Missing: {missing[:5]}."
        cause = cause if unseen or missing else "Feature names must be in the same order as they were in fit."
        raise ValueError(f"The feature names should match those that were passed during fit. {cause}")
