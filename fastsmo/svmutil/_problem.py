"""Labels and rows, in the forms that LIBSVM's Python programs hold them."""

import os
from collections.abc import Mapping
from itertools import chain, pairwise
from typing import IO, Any

import numpy as np
import scipy.sparse as sp

from fastsmo._checks.inputs import MOST_COLUMNS, as_floats, as_matrix, require_finite
from fastsmo._checks.typing import Floats, Matrix
from fastsmo._cli.common import regression_scores
from fastsmo._files.atomic import FilePath
from fastsmo._files.libsvm_data import Table, as_text, blaming, parse_data, read_text
from fastsmo._model.listed import LEAST_DENSITY

ROW_FORMS = "a dict of index: value, a list or 1D array of values, or a pair of arrays (indices, values)"


class svm_problem:
    """Training data, converted once for any number of calls to `svm_train`.

    Parameters
    ----------
    y : list or array of numbers
        The labels.
    x : list of rows, 2D array or sparse matrix
        A row is a dict of index: value, or a sequence, whose first value has index 1.
    isKernel : bool, default=False
        The rows are for -t 4. The first value of a sequence then has index 0, and is the row's serial number.

    Attributes
    ----------
    l : int
        The number of rows.
    n : int
        The largest index. The default gamma is 1 / n.
    y : list of float
        The labels.

    Examples
    --------
    >>> from fastsmo.svmutil import svm_problem
    >>> svm_problem([1, -1], [{1: 1, 3: 1}, [-1, 0, -1]]).n
    3
    """

    def __init__(self, y: Any, x: Any, isKernel: bool = False) -> None:
        self.y: list[float] = as_labels("y", y).tolist()
        self._X = as_rows(x, isKernel)
        self.l = self._X.shape[0]
        require_same_length(len(self.y), self.l)
        self.n = x.shape[1] if sp.issparse(x) else self._X.shape[1] - 1 if isKernel else _last_index(self._X)

    def _table(self) -> Table:
        """A program may have changed the labels, as it does to set one class against the rest."""
        y = as_labels("y", self.y)
        require_same_length(len(y), self._X.shape[0])
        return Table(self._X, y[:, None])


def require_same_length(n_labels: int, n_rows: int) -> None:
    if n_labels != n_rows:
        raise ValueError(f"len(y) != len(x): there are {n_labels} labels and {n_rows} rows.")


def _last_index(X: Matrix) -> int:
    """Of a value that is not zero."""
    used = X.indices[X.data != 0] if sp.issparse(X) else np.flatnonzero(X.any(axis=0))
    return int(used.max(initial=0))


def as_labels(name: str, y: Any) -> Floats:
    if isinstance(y, (str, Mapping)) or not hasattr(y, "__len__") or sp.issparse(y):
        raise TypeError(f"{name} must be a list or array of labels; got {type(y).__name__}.")
    labels = as_floats(name, y)
    labels = labels[:, 0] if labels.ndim == 2 and labels.shape[1] == 1 else labels
    if labels.ndim != 1:
        raise ValueError(f"{name} must have one label for each row; its shape is {labels.shape}.")
    require_finite(name, labels)
    return labels


def as_rows(x: Any, is_kernel: bool) -> Matrix:
    """A copy in which column j holds index j. Where it is sparse, a kernel's zeros are entries too."""
    first_index = 0 if is_kernel else 1
    if isinstance(x, np.ndarray) and x.dtype == object and x.ndim == 1:  # rows that were shuffled or split by NumPy
        x = x.tolist()
    if isinstance(x, (list, tuple)):
        return _from_list(x, first_index)
    if not hasattr(x, "shape"):
        raise TypeError(f"x must be a list of rows, a 2D array or a sparse matrix; got {type(x).__name__}.")
    X = as_matrix(x, "x")
    if not sp.issparse(X):
        return _shifted(X, first_index)
    if is_kernel:
        return X.toarray()
    return sp.csr_array((X.data, X.indices + 1, X.indptr), shape=(X.shape[0], X.shape[1] + 1), copy=True)


def _shifted(X: Floats, first_index: int) -> Floats:
    return np.hstack([np.zeros((len(X), first_index), X.dtype), X])


def _from_list(rows: Any, first_index: int) -> Matrix:
    if not rows:
        raise ValueError("x has no rows.")
    parts = [_indices_and_values(row, number, first_index) for number, row in enumerate(rows)]
    if all(isinstance(indices, range) and indices == parts[0][0] for indices, _ in parts) and len(parts[0][0]):
        return _shifted(as_matrix(rows, "x"), first_index)

    lengths = [len(indices) for indices, _ in parts]
    indices = np.array(list(chain.from_iterable(indices for indices, _ in parts)))
    values = as_floats("x", list(chain.from_iterable(values for _, values in parts)))
    if values.ndim != 1:
        raise ValueError(f"Each row of x must be {ROW_FORMS}, but some hold sequences.")
    if len(indices) and not (indices.dtype.kind in "iu" and 0 <= indices.min() <= indices.max() < MOST_COLUMNS):
        _refuse_indices(parts)
    require_finite("x", values)
    indices = indices.astype(np.int64)
    shape = len(rows), int(indices.max(initial=0)) + 1
    if first_index and len(values) >= LEAST_DENSITY * shape[0] * shape[1]:  # a kernel's missing entries must show
        X = np.zeros(shape)
        X[np.arange(len(rows)).repeat(lengths), indices] = values
        return X
    return sp.csr_array((values, indices, np.cumsum([0, *lengths])), shape=shape).sorted_indices()


def _indices_and_values(row: Any, number: int, first_index: int) -> tuple[Any, Any]:
    if isinstance(row, Mapping):
        return row.keys(), row.values()
    if isinstance(row, tuple) and len(row) == 2 and all(np.ndim(part) == 1 for part in row):
        if len(row[0]) != len(row[1]):
            raise ValueError(f"x[{number}] has {len(row[0])} indices, but {len(row[1])} values.")
        if len(np.unique(row[0])) < len(row[0]):
            raise ValueError(f"x[{number}] has an index twice.")
        return np.add(row[0], first_index), row[1]
    if isinstance(row, (list, tuple)) or getattr(row, "ndim", 0) == 1:
        return range(first_index, first_index + len(row)), row
    raise TypeError(f"x[{number}] must be {ROW_FORMS}; got {type(row).__name__}. For a single row, pass [row].")


def _refuse_indices(parts: list[tuple[Any, Any]]) -> None:
    for number, (indices, _) in enumerate(parts):
        for index in indices:
            if not (isinstance(index, (int, np.integer)) and 0 <= index < MOST_COLUMNS):
                raise ValueError(f"x[{number}] has the index {index!r}. It must be an integer from 0 to 2**31 - 2.")


def as_dicts(X: Matrix) -> list[dict[int, float]]:
    """Each row's entries: for a sparse matrix, all that it stores."""
    X = sp.csr_array(X)
    indices = X.indices.tolist()
    values = X.data.tolist()
    return [dict(zip(indices[a:b], values[a:b], strict=True)) for a, b in pairwise(X.indptr.tolist())]


def svm_read_problem(data_source: FilePath | IO[Any], return_scipy: bool = False) -> tuple[Any, Any]:
    """Read a file in LIBSVM's format.

    Parameters
    ----------
    data_source : path or open file
        It may be compressed.
    return_scipy : bool, default=False
        Return arrays, which take far less memory.

    Returns
    -------
    y : list of float, or ndarray
    x : list of dict, or csr_matrix
        A matrix's first column has index 1, or index 0 if the file has one.

    Examples
    --------
    >>> from io import StringIO
    >>> from fastsmo.svmutil import svm_read_problem
    >>> svm_read_problem(StringIO("1 2:0.5"))
    ([1.0], [{2: 0.5}])
    """
    if isinstance(data_source, (str, os.PathLike)):
        with blaming(data_source):
            table = parse_data(read_text(data_source), any_order=True)
    elif hasattr(data_source, "read"):
        content = data_source.read()
        table = parse_data(as_text(content.encode() if isinstance(content, str) else content), any_order=True)
    else:
        raise TypeError(f"data_source must be a path or an open file; got {type(data_source).__name__}.")
    if not return_scipy:
        return table.y.tolist(), as_dicts(table.X)
    first_index = int(table.X.indices.all())
    table.X.eliminate_zeros()
    return table.y, sp.csr_matrix(table.X[:, first_index : _last_index(table.X) + 1])  # LIBSVM's container


def evaluations(ty: Any, pv: Any, useScipy: bool = True) -> tuple[float, float, float]:
    """Score predictions.

    Parameters
    ----------
    ty, pv : list or array of numbers
        The true labels, and the predicted ones.
    useScipy : bool, default=True
        It has no effect.

    Returns
    -------
    tuple of float
        The accuracy in per cent, the mean squared error and the squared correlation, which is NaN for a constant.

    Examples
    --------
    >>> from fastsmo.svmutil import evaluations
    >>> evaluations([0, 1, 0, 1], [0, 1, 1, 0])
    (50.0, 0.5, 0.0)
    """
    truth = as_labels("ty", ty)
    predictions = as_labels("pv", pv)
    if len(truth) != len(predictions) or not len(truth):
        raise ValueError(f"len(ty) must be equal to len(pv), and not 0; they are {len(truth)} and {len(predictions)}.")
    return scores(truth, predictions)


def scores(truth: Floats, predictions: Floats) -> tuple[float, float, float]:
    error, correlation = regression_scores(predictions, truth).values()
    return 100 * (int(np.count_nonzero(truth == predictions)) / len(truth)), float(error), float(correlation)
