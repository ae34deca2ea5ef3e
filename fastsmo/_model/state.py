"""A Model and a certificate as plain values, checked on the way back since compiled code trusts a Model.

The keys are part of the stored formats (docs/formats.md): they stay as they are when the classes change.
"""

from typing import Any

import numpy as np
import scipy.sparse as sp

from fastsmo._checks.inputs import MOST_CLASSES, MOST_COLUMNS, MOST_ROWS, integer, number, require_finite
from fastsmo._checks.typing import Floats, Indices, Matrix
from fastsmo._kernels.kernels import NAMES, Kernel
from fastsmo._model.listed import LibsvmModel, with_listing
from fastsmo._model.model import Model
from fastsmo._training.report import CONDITIONS, OBJECTIVES, KKTReport, from_columns

State = dict[str, Any]
Shape = tuple[int | None, ...]  # None allows any length


def array(state: State, key: str, shape: Shape, kinds: str | None = None) -> np.ndarray:
    value = state[key]
    if not isinstance(value, np.ndarray) or np.ma.isMaskedArray(value) or (kinds and value.dtype.kind not in kinds):
        raise ValueError(f"{key} is not an array of the right type.")
    if value.ndim != len(shape) or any(want not in (None, got) for want, got in zip(shape, value.shape, strict=True)):
        raise ValueError(f"{key} has shape {value.shape}; expected {str(shape).replace('None', 'any')}.")
    return np.asarray(value)


def floats(state: State, key: str, shape: Shape) -> Floats:
    values = np.ascontiguousarray(array(state, key, shape, "f"), np.float64)
    require_finite(key, values)
    return values


def indices(state: State, key: str, length: int | None, below: int) -> Indices:
    values = array(state, key, (length,), "i")
    if len(values) and not 0 <= values.min() <= values.max() < below:
        raise ValueError(f"{key} has a value outside the range from 0 to {below - 1}.")
    return np.ascontiguousarray(values, np.intp)


def describe_model(model: Model) -> State:
    kernel, vectors = model.kernel, model.vectors
    if kernel.function is None and sp.issparse(vectors):
        vectors = {"data": vectors.data, "indices": vectors.indices, "indptr": vectors.indptr}
    return {
        "kernel": kernel.function or kernel.name,
        "gamma": float(kernel.gamma),
        "degree": kernel.degree,
        "coef0": kernel.coef0,
        "n_features": int(model.n_features),
        "support": model.support,
        "counts": model.counts,
        "vectors": vectors,
        "coef": model.coef,
        "intercept": model.intercept,
        "libsvm_order": model.listed if isinstance(model, LibsvmModel) else None,
    }


def restore_model(state: State, n_classes: int, n_rows: int) -> Model:
    """`n_classes` is 1 for a model without classes."""
    function = state["kernel"] if callable(state["kernel"]) else None
    name = "precomputed" if function is not None else state["kernel"]
    if not (isinstance(name, str) and name in NAMES):
        raise ValueError(f"the kernel must be one of {', '.join(NAMES)}.")
    gamma, degree = (
        number("gamma", state["gamma"], 0, inclusive="low"),
        integer("degree", state["degree"], 0, 2**31 - 1),
    )
    kernel = Kernel(name, gamma, degree, number("coef0", state["coef0"]), function)

    n_features = integer("n_features", state["n_features"], 1, MOST_COLUMNS)
    if name == "precomputed" and n_features != n_rows:
        raise ValueError("a precomputed kernel must have one feature for each training row.")
    support = indices(state, "support", None, integer("the number of training rows", n_rows, 0, MOST_ROWS))
    counts = indices(state, "counts", n_classes, len(support) + 1)
    if counts.sum() != len(support):
        raise ValueError(f"counts adds up to {counts.sum()}, but there are {len(support)} support vectors.")
    coef = floats(state, "coef", (max(n_classes - 1, 1), len(support)))
    intercept = floats(state, "intercept", (max(n_classes * (n_classes - 1) // 2, 1),))
    if function is not None:
        vectors = state["vectors"]
    elif isinstance(state["vectors"], dict) and name != "precomputed":
        vectors = _restore_sparse(state["vectors"], len(support), n_features)
    else:
        vectors = floats(state, "vectors", (0, 0) if name == "precomputed" else (len(support), n_features))

    model = Model(kernel, support, vectors, counts, coef, intercept, n_features)
    if state["libsvm_order"] is None:
        return model
    listed = indices(state, "libsvm_order", n_classes, n_classes)
    if len(np.unique(listed)) != n_classes:
        raise ValueError("libsvm_order lists a class twice.")
    return with_listing(model, listed)


def _restore_sparse(state: State, n_rows: int, n_columns: int) -> Matrix:
    data = floats(state, "data", (None,))
    columns, starts = (
        indices(state, "indices", len(data), n_columns),
        indices(state, "indptr", n_rows + 1, len(data) + 1),
    )
    if starts[0] != 0 or starts[-1] != len(data) or (np.diff(starts) < 0).any():
        raise ValueError("indptr must rise from 0 to the number of entries.")
    vectors = sp.csr_matrix((data, columns, starts), shape=(n_rows, n_columns))
    if not vectors.has_canonical_format:
        raise ValueError("indices must rise along each row.")
    return vectors


def restore_classes(state: State) -> np.ndarray:
    classes = array(state, "classes", (None,))
    integer("the number of classes", len(classes), 2, MOST_CLASSES)
    if len(set(classes.tolist())) != len(classes):
        raise ValueError("classes lists a label twice.")
    return classes


def describe_report(report: KKTReport | None) -> State | None:
    return None if report is None else {"tol": report.tol, **report._columns()}


def restore_report(state: State, n_outputs: int, classes: np.ndarray | None) -> KKTReport:
    columns = {name: array(state, name, (n_outputs,), "f") for name in CONDITIONS + OBJECTIVES}
    return from_columns(
        number("tol", state["tol"], 0), columns | {"ok": array(state, "ok", (n_outputs,), "b")}, classes
    )
