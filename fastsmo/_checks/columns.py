"""Data frames and their column names, read as scikit-learn reads them but in a fraction of the time."""

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from fastsmo._checks.inputs import on_host
from fastsmo._checks.warn import warn


def _labels(X: Any) -> list[Any]:
    labels: Any = getattr(X, "column_names" if hasattr(type(X), "num_columns") else "columns", ())
    return labels.tolist() if hasattr(labels, "tolist") else list(labels)


def column_names(X: Any) -> np.ndarray | None:
    """None unless X has columns, and all their names are text."""
    names = _labels(X)
    return np.array(names, object) if names and all(isinstance(name, str) for name in names) else None


def has_columns(X: Any, fitted: np.ndarray | None) -> bool:
    """Whether X is a frame with just these names; or, for None, one with no text among its labels."""
    labels = _labels(X)
    if fitted is None:
        return bool(labels) and not any(isinstance(label, str) for label in labels)
    return labels == fitted.tolist()


def require_columns(X: Any, fitted: np.ndarray | None) -> None:
    if fitted is not None and has_columns(X, fitted):
        return
    names = column_names(X)
    if names is None and fitted is not None:
        warn("X does not have valid feature names, but the model was fitted with feature names")
    elif names is not None and fitted is None:
        warn("X has feature names, but the model was fitted without feature names")
    elif names is not None and fitted is not None:
        raise _mismatch(names.tolist(), fitted.tolist())


def _mismatch(names: list[Any], fitted: list[str]) -> ValueError:
    unseen = sorted(set(names) - set(fitted), key=str)
    missing = sorted(set(fitted) - set(names))
    cause = f"Unseen at fit time: {unseen[:5]}. Missing: {missing[:5]}."
    cause = cause if unseen or missing else "Feature names must be in the same order as they were in fit."
    return ValueError(f"The feature names should match those that were passed during fit. {cause}")


def _is_pandas(X: Any) -> bool:
    return isinstance(X, getattr(sys.modules.get("pandas"), "DataFrame", ()))


def plain_values(frame: Any) -> np.ndarray | None:
    """A frame's values in their common type, or None unless each column is plain numbers."""
    if not _is_pandas(frame):
        values = np.asarray(frame)
        return values if values.dtype.kind in "fiub" else None
    types = set(frame.dtypes.tolist())
    if not all(isinstance(kind, np.dtype) and kind.kind in "fiub" for kind in types):
        return None
    return frame.to_numpy(np.result_type(*types))


def as_table(X: Any, fitted: np.ndarray | None) -> Any:
    """X with its names checked and dropped. The values are left to as_matrix."""
    if isinstance(X, Mapping):
        raise ValueError("X is one dict, but must have one row a sample. For one row, pass [X].")
    if isinstance(X, (list, tuple)) and X and isinstance(X[0], Mapping):
        return _in_order(X, fitted)
    require_columns(X, fitted)
    if not (_is_pandas(X) and X.size):
        return on_host(X)
    if (values := plain_values(X)) is not None:
        return values
    if hasattr(X.iloc[:0], "sparse") and "sparse" not in X.columns:
        return X.sparse.to_coo()
    return X.to_numpy(object, na_value=np.nan)


def _in_order(records: Any, fitted: np.ndarray | None) -> list[list[Any]]:
    """Rows that are given by name, as JSON gives them. Their order means nothing."""
    if fitted is None:
        raise ValueError("X has rows by name, but the model was fitted without feature names. Pass lists of numbers.")
    names = fitted.tolist()
    wanted = set(names)
    for record in records:
        if not isinstance(record, Mapping):
            raise ValueError(f"X mixes dicts with rows of type {type(record).__name__}.")
        if record.keys() != wanted:
            raise _mismatch(list(record), names)
    return [[record[name] for name in names] for record in records]
