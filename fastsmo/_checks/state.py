"""Arrays of a stored state, checked on the way back, since compiled code trusts a model."""

from typing import Any

import numpy as np

from fastsmo._checks.inputs import MOST_CLASSES, integer, require_finite
from fastsmo._checks.sparse import BareRows, issparse
from fastsmo._checks.typing import Floats, Indices, Matrix

State = dict[str, Any]  # its keys are part of the stored formats (docs/formats.md), whatever the classes call them
Shape = tuple[int | None, ...]  # None allows any length


def array(state: State, key: str, shape: Shape, kinds: str | None = None) -> np.ndarray:
    value = state[key]
    if not isinstance(value, np.ndarray) or hasattr(value, "mask") or (kinds and value.dtype.kind not in kinds):
        raise ValueError(f"{key} is not an array of the right type.")
    if value.ndim != len(shape) or any(want not in (None, got) for want, got in zip(shape, value.shape, strict=True)):
        raise ValueError(f"{key} has shape {value.shape}; expected {str(shape).replace('None', 'any')}.")
    return np.asarray(value)


def floats(state: State, key: str, shape: Shape, *, keep_single: bool = False) -> Floats:
    values = array(state, key, shape, "f")
    values = np.ascontiguousarray(values, np.float32 if keep_single and values.itemsize == 4 else np.float64)
    require_finite(key, values)
    return values


def indices(state: State, key: str, length: int | None, below: int) -> Indices:
    return np.ascontiguousarray(_integers(state, key, length, below), np.intp)


def _integers(state: State, key: str, length: int | None, below: int) -> np.ndarray:
    values = array(state, key, (length,), "i")
    if len(values) and not 0 <= values.min() <= values.max() < below:
        raise ValueError(f"{key} has a value outside the range from 0 to {below - 1}.")
    return values


def describe_matrix(matrix: Matrix) -> Any:
    return {"data": matrix.data, "indices": matrix.indices, "indptr": matrix.indptr} if issparse(matrix) else matrix


def restore_matrix(state: State, key: str, n_rows: int, n_columns: int, *, bare: bool = False) -> Matrix:
    """With `bare`, sparse rows come back without SciPy."""
    if not isinstance(state[key], dict):
        return floats(state, key, (n_rows, n_columns), keep_single=True)
    data = floats(state[key], "data", (None,), keep_single=True)
    columns = _integers(state[key], "indices", len(data), n_columns)
    starts = _integers(state[key], "indptr", n_rows + 1, len(data) + 1)
    if starts[0] != 0 or starts[-1] != len(data) or (starts[1:] < starts[:-1]).any():
        raise ValueError("indptr must rise from 0 to the number of entries.")
    opens_row = np.zeros(len(data) + 1, bool)
    opens_row[starts] = True
    if not (opens_row[1:-1] | (columns[1:] > columns[:-1])).all():
        raise ValueError("indices must rise along each row.")
    matrix = BareRows(data, columns.astype(np.int32, copy=False), starts.astype(np.intp), (n_rows, n_columns))
    return matrix if bare else matrix.tocsr()


def restore_columns(state: State) -> tuple[int | None, np.ndarray | None]:
    """n_features_in and feature_names_in. Either may be unknown."""
    width = None if state["n_features_in"] is None else integer("n_features_in", state["n_features_in"], 1)
    return width, None if state["feature_names_in"] is None else array(state, "feature_names_in", (width,), "OU")


def restore_classes(state: State) -> np.ndarray:
    classes = array(state, "classes", (None,))
    integer("the number of classes", len(classes), 1, MOST_CLASSES)
    if len(set(classes.tolist())) != len(classes):
        raise ValueError("classes lists a label twice.")
    return classes
