"""scikit-learn's scalers, from their stored state and in NumPy alone.

Each takes the same steps in the same precision and order of memory as scikit-learn's, so it gives the same bits.
"""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np

from fastsmo._checks.inputs import as_matrix, flag, integer, number, require_finite, require_width
from fastsmo._checks.sparse import issparse, row_of_entries
from fastsmo._checks.state import State, array, restore_columns
from fastsmo._checks.typing import Floats, Matrix

KEPT_TYPES = np.float64, np.float32, np.float16  # any other becomes the first


class Scaler(ABC):
    """Making one checks the state."""

    columns: ClassVar[tuple[str, ...]] = ()  # the fitted attributes that have a value for each column, or are None
    by_column = False  # whether it was set to give Polars frames, which the next step reads column by column
    widens = True  # whether it takes a table with no `dtype`, such as a list or a Polars frame, as float64

    def __init__(self, parameters: dict[str, Any], state: State) -> None:
        self.width, self.names = restore_columns(state)
        for name in self.columns:
            if state[name] is not None:
                require_finite(name, array(state, name, (integer("n_features_in", self.width, 1),), "f"))

    def transform(self, X: Matrix) -> Matrix:
        """It overwrites X, which must be what `_scalable` returned."""
        require_width(X, self.width)
        with np.errstate(all="ignore"):  # the model refuses what overflows
            (self._transform_sparse if issparse(X) else self._transform_dense)(X)
        return np.asfortranarray(X) if self.by_column and not issparse(X) else X

    @abstractmethod
    def _transform_dense(self, X: Floats) -> None: ...

    def _transform_sparse(self, X: Matrix) -> None:
        raise ValueError(f"This {type(self).__name__} shifts every value, so it takes no sparse rows. Pass an array.")


def scale(X: Any, scalers: list[Scaler]) -> Matrix:
    """X after each of them in turn. It is not changed."""
    has_dtype = hasattr(X, "dtype")
    X = _scalable(X)
    for scaler in scalers:
        X = scaler.transform(X.astype(np.float64, copy=False) if scaler.widens and not has_dtype else X)
        has_dtype = not scaler.by_column
    return X


def _scalable(X: Any) -> Matrix:
    """A checked copy of X, as an array or in CSR."""
    as_matrix(X)  # checks it now, since a scaler that clips would hide an infinity
    X = X.tocsr() if issparse(X) else np.asarray(X)
    return X.astype(X.dtype if X.dtype in KEPT_TYPES else np.float64)


def _used(state: State, key: str, wanted: Any = True) -> Floats | None:
    return array(state, key, (None,)) if flag(f"the option to use {key}", wanted) else None


class _Dividing(Scaler):
    """Subtracts a centre and divides by a scale, if it has them."""

    centre: Floats | None = None
    scale: Floats | None

    def _transform_dense(self, X: Floats) -> None:
        if self.centre is not None:
            X -= self._operand(self.centre, X)
        if self.scale is not None:
            X /= self._operand(self.scale, X)

    def _operand(self, values: Floats, X: Floats) -> Floats:
        return values

    def _transform_sparse(self, X: Matrix) -> None:
        if self.centre is not None:  # scikit-learn's RobustScaler leaves it out, and so gives a wrong answer
            super()._transform_sparse(X)
        if self.scale is not None:
            X.data *= 1 / self.scale[X.indices]


class StandardScaler(_Dividing):
    columns = "mean", "var", "scale"

    def __init__(self, parameters: dict[str, Any], state: State) -> None:
        super().__init__(parameters, state)
        self.centre = _used(state, "mean", parameters["with_mean"])
        self.scale = _used(state, "scale", parameters["with_std"])

    def _operand(self, values: Floats, X: Floats) -> Floats:
        return values.astype(X.dtype, copy=False)


class RobustScaler(_Dividing):
    columns = "center", "scale"

    def __init__(self, parameters: dict[str, Any], state: State) -> None:
        super().__init__(parameters, state)
        self.centre = _used(state, "center", parameters["with_centering"])
        self.scale = _used(state, "scale", parameters["with_scaling"])


class MaxAbsScaler(_Dividing):
    columns = "max_abs", "scale"

    def __init__(self, parameters: dict[str, Any], state: State) -> None:
        super().__init__(parameters, state)
        self.scale = _used(state, "scale")
        self.clips = flag("clip", parameters.get("clip", False))

    def transform(self, X: Matrix) -> Matrix:
        X = super().transform(X)
        if self.clips:
            values = X.data if issparse(X) else X
            values.clip(-1, 1, out=values)
        return X


class MinMaxScaler(Scaler):
    columns = "min", "scale", "data_min", "data_max", "data_range"

    def __init__(self, parameters: dict[str, Any], state: State) -> None:
        super().__init__(parameters, state)
        self.scale = array(state, "scale", (None,))
        self.offset = array(state, "min", (None,))
        low, high = (number("feature_range", limit) for limit in parameters["feature_range"])
        self.limits = (low, high) if flag("clip", parameters["clip"]) else None

    def _transform_dense(self, X: Floats) -> None:
        X *= self.scale
        X += self.offset
        if self.limits is not None:
            X.clip(*np.array(self.limits, X.dtype), out=X)


class Normalizer(Scaler):
    widens = False

    def __init__(self, parameters: dict[str, Any], state: State) -> None:
        super().__init__(parameters, state)
        self.norm = parameters["norm"]
        if self.norm not in ("l1", "l2", "max"):
            raise ValueError(f"norm must be 'l1', 'l2' or 'max'; got {self.norm!r}.")

    def _transform_dense(self, X: Floats) -> None:
        if self.norm == "l2":
            norms = np.sqrt(np.einsum("ij,ij->i", X, X))
        else:
            norms = np.abs(X).sum(axis=1) if self.norm == "l1" else np.abs(X).max(axis=1)
        norms[norms < 10 * np.finfo(X.dtype).eps] = 1
        X /= norms[:, None]

    def _transform_sparse(self, X: Matrix) -> None:
        if self.norm == "max":
            X.sum_duplicates()
        rows = row_of_entries(X)
        norms = np.zeros(X.shape[0])
        if self.norm == "max":
            np.maximum.at(norms, rows, np.abs(X.data, dtype=np.float64))
        elif self.norm == "l1":
            norms = np.bincount(rows, np.abs(X.data), len(norms))
        else:
            norms = np.sqrt(np.bincount(rows, X.data * X.data, len(norms)))
        X.data /= np.where(norms > 0, norms, 1)[rows]


SCALERS: dict[str, type[Scaler]] = {
    kind.__name__: kind for kind in (StandardScaler, MinMaxScaler, MaxAbsScaler, RobustScaler, Normalizer)
}


def restore_scaler(record: dict[str, Any]) -> Scaler:
    if record["type"] not in SCALERS:
        raise ValueError(f"fastsmo stores no scaler called {record['type']!r}. A newer version may.")
    scaler = SCALERS[record["type"]](record["parameters"], record["fitted"])
    scaler.by_column = record["output"] == "polars"
    return scaler
