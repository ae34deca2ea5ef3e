"""The outputs of a set of support vectors, for each way that a kernel's values can be had."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from fastsmo._checks.inputs import count_rows, require_finite, take_rows
from fastsmo._checks.lazy import cached_property
from fastsmo._checks.sparse import BareRows, csr_like, issparse
from fastsmo._checks.typing import Floats, Indices, Matrix
from fastsmo._engine._outputs import Outputs
from fastsmo._engine._planes import normals, project, sparse_normal
from fastsmo._engine._runtime import Team
from fastsmo._engine._votes import vote
from fastsmo._kernels.backends import Backend, backend_to_predict
from fastsmo._kernels.expanded import TRIAL_ROWS, Expanded
from fastsmo._kernels.kernels import Function, Kernel
from fastsmo._kernels.layout import centre_full_columns, drop_empty_columns, needs_dense
from fastsmo._model.planes import CHUNK_VALUES, FEW_OUTPUTS, apply_planes, apply_sparse_planes

DENSE_WEIGHTS = 1 << 24  # a sparse linear model's w is kept dense up to this many entries
HARMLESS_ROUNDING = 1e-7  # in a linear model's outputs


class Hardware(NamedTuple):
    """What a prediction may use."""

    team: Team
    device: str = "cpu"


class Predictor(ABC):
    """Methods take X as kernels.as_samples returns it. It need not have been checked for NaN."""

    def __init__(
        self, kernel: Kernel, vectors: Any, support: Indices, outputs: Outputs, intercept: Floats, n_features: int
    ) -> None:
        self.kernel = kernel
        self.vectors = vectors
        self.support = support
        self.outputs = outputs
        self.intercept = intercept
        self.n_features = n_features

    def decision(self, X: Any, hardware: Hardware, finish: Callable[[Floats], Floats] = np.transpose) -> Floats:
        """One row for each of X: `finish` of the float64 outputs, which it gets as [output, row], some at a time."""
        result = np.empty(0)
        done = 0
        for chunk in self._chunks(X, len(self.intercept)):
            part = finish(self._outputs(chunk, hardware))
            if len(part) == count_rows(X):
                return np.ascontiguousarray(part)
            result = result if done else np.empty((count_rows(X), *part.shape[1:]), part.dtype)
            result[done : (done := done + len(part))] = part
        return result

    def winners(self, X: Any, n_classes: int, hardware: Hardware) -> Indices:
        """The class that each row's float64 outputs vote for: with one output, 0 if it is positive."""
        return self.decision(X, hardware, lambda outputs: vote(outputs, n_classes))  # type: ignore[arg-type,return-value]

    def _outputs(self, X: Matrix, hardware: Hardware) -> Floats:
        outputs = self._sums(X, hardware)
        outputs += self.intercept[:, None]
        if not np.isfinite(outputs).all():
            raise _overflow(X)
        return outputs

    @abstractmethod
    def _sums(self, X: Matrix, hardware: Hardware) -> Floats:
        """[output, row]"""

    def _copied_width(self, X: Matrix) -> int:
        """About how many values are made for each row of X, apart from its outputs."""
        return X.nnz // X.shape[0] if issparse(X) else X.shape[1]

    def _chunks(self, X: Any, outputs_held: int) -> Iterator[Matrix]:
        self._require_width(X)
        step = max(CHUNK_VALUES // (self._copied_width(X) + outputs_held + 1), 1)
        step = max(step, min(TRIAL_ROWS, 8 * step))  # enough to keep threads busy
        for first in range(0, X.shape[0], step):
            yield X if step >= X.shape[0] else X[first : first + step]

    def _require_width(self, X: Matrix) -> None:
        if X.shape[1] != self.n_features:
            wanted = "as in training" if self.kernel.has_features else "one for each training row"
            raise ValueError(f"X has {X.shape[1]} features, but the model is expecting {self.n_features}, {wanted}.")

    @cached_property
    def _coef(self) -> BareRows:
        """[output, support vector]"""
        weights, vectors, starts = self.outputs.arrays()
        return BareRows(weights, vectors.astype(np.int32), starts, (len(self.intercept), len(self.support)))

    def _weigh(self, values: Floats, team: Team) -> Floats:
        """[output, row], from kernel values by [row, support vector]."""
        return project(self._coef, np.ascontiguousarray(values, np.float64), team).T


def _overflow(X: Matrix) -> ValueError:
    require_finite("X", X)
    return ValueError("X holds values so large that the kernel overflows: scale it as the training data was.")


class KernelPredictor(Predictor):
    """For a named kernel other than the linear one."""

    @cached_property
    def _expanded(self) -> Expanded:
        return Expanded(self.kernel, self.vectors, self.outputs)

    def _backend(self, X: Matrix, hardware: Hardware) -> Backend:
        self.kernel.check_values(X)
        cycles = X.shape[0] * len(self.support) * (1 + self._expanded.rows.mean_entries / 16)
        return backend_to_predict(hardware.device, cycles)

    def _copied_width(self, X: Matrix) -> int:
        if issparse(X):
            return X.shape[1] if needs_dense(self._expanded.rows) else X.nnz // X.shape[0] // 8
        return X.shape[1] // 2 if self._expanded.rows.sparse else 0

    def _sums(self, X: Matrix, hardware: Hardware) -> Floats:
        return self._backend(X, hardware).sums(self._expanded, X, hardware.team)

    def winners(self, X: Any, n_classes: int, hardware: Hardware) -> Indices:
        parts = [
            self._backend(chunk, hardware).winners(self._expanded, chunk, self.intercept, n_classes, hardware.team)
            for chunk in self._chunks(X, 0)
        ]
        winners = parts[0] if len(parts) == 1 else np.concatenate(parts)
        if winners.min() < 0:
            raise _overflow(X)
        return winners


class LinearPredictor(Predictor):
    @cached_property
    def w(self) -> Matrix:
        """[output, feature]: sparse if the support vectors are."""
        if issparse(self.vectors):
            weights, columns = self._compact_w
            return csr_like(weights, weights.data, columns[weights.indices], weights.indptr, self.n_features)
        return self._dense_w(Team(1))

    def _dense_w(self, team: Team) -> Floats:
        if not len(self.support):
            return np.zeros((len(self.intercept), self.n_features))
        centre = self.vectors[0].astype(float) if self._is_balanced else None
        origin = np.zeros(1) if centre is None else centre
        w, spread = normals(self.vectors, centre, self.outputs, team)
        if self._needs_extended(spread + _largest(origin), spread):  # only then is a closer look worth its time
            extremes = np.array([self.vectors.min(axis=0), self.vectors.max(axis=0)])
            if self._needs_extended(_largest(extremes), _largest(extremes - origin)):
                return normals(self.vectors, centre, self.outputs, team, True)[0]
        return w

    def _needs_extended(self, size: float, spread: float) -> bool:
        """Terms as large as `spread` cancel in w, and a row's values, as large as `size`, magnify what that loses."""
        return bool(np.finfo(float).eps * self._mass * spread * size > HARMLESS_ROUNDING)

    @cached_property
    def _mass(self) -> float:
        """The largest sum of the sizes of an output's coefficients."""
        weights, _, starts = self.outputs.arrays()
        return float(np.diff(np.concatenate([[0], np.abs(weights).cumsum()])[starts]).max())

    @cached_property
    def _is_balanced(self) -> bool:
        """Coefficients that sum to zero do not see an offset in the data, but rounding would."""
        weights = self.outputs.arrays()[0]
        return bool(abs(weights.sum()) < 1e-9 * np.abs(weights).sum())

    @cached_property
    def _compact_w(self) -> tuple[Matrix, Indices]:
        vectors, columns = drop_empty_columns(self.vectors)
        vectors = centre_full_columns(vectors)[0] if self._is_balanced else vectors
        return _sparse_normals(vectors, self.outputs), columns

    def _sums(self, X: Matrix, hardware: Hardware) -> Floats:
        if issparse(self.vectors) and self.n_features * len(self.intercept) > DENSE_WEIGHTS:
            require_finite("X", X)
            return apply_sparse_planes(X, *self._compact_w, hardware.team)
        if "w" not in vars(self) and not issparse(self.vectors):
            self.w = self._dense_w(hardware.team)
        return apply_planes(X, self._planes, hardware.team)

    @cached_property
    def _planes(self) -> Floats:
        order: Any = "C" if len(self.intercept) <= FEW_OUTPUTS else "F"
        return self.w.toarray(order=order) if issparse(self.w) else np.asarray(self.w, order=order)


def _largest(values: Floats) -> float:
    return float(max(values.max(initial=0), -values.min(initial=0)))


def _sparse_normals(vectors: Matrix, outputs: Outputs) -> Matrix:
    """[output, feature]: each output's weighted sum of these sparse vectors."""
    values = []
    columns = []
    for output in range(outputs.count):
        sums = sparse_normal(vectors, outputs, output)
        columns.append(np.flatnonzero(sums != 0).astype(np.int32))
        values.append(sums[columns[-1]])
    indptr = np.cumsum([0, *map(len, columns)])
    return csr_like(vectors, np.concatenate(values), np.concatenate(columns), indptr, vectors.shape[1])


class GivenPredictor(Predictor):
    """X holds kernel values, against every training row. It also serves any model with no support vectors."""

    def _sums(self, X: Matrix, hardware: Hardware) -> Floats:
        require_finite("X", X, hardware.team)
        if not len(self.support):
            return np.zeros((len(self.intercept), X.shape[0]))
        return self._weigh(X.take(self.support, axis=1), hardware.team)


class FunctionPredictor(Predictor):
    """`vectors` holds every training sample."""

    kernel: Function

    @cached_property
    def _support_samples(self) -> Any:
        return take_rows(self.vectors, self.support)

    def _chunks(self, X: Any, outputs_held: int) -> Iterator[Matrix]:
        """Of kernel values against the support vectors."""
        n_rows = count_rows(X)
        step = max(16 * CHUNK_VALUES // (len(self.support) + 16 * outputs_held), 16)
        if not self.kernel.takes_parts:
            values = self.kernel.evaluate(X, self.vectors)
            yield from (values[first : first + step].take(self.support, axis=1) for first in range(0, n_rows, step))
            return
        for first in range(0, n_rows, step):
            part = X if step >= n_rows else take_rows(X, np.arange(first, min(first + step, n_rows)))
            yield self.kernel.evaluate(part, self._support_samples)

    def _sums(self, X: Matrix, hardware: Hardware) -> Floats:
        return self._weigh(X, hardware.team)


def make_predictor(
    kernel: Kernel, vectors: Any, support: Indices, outputs: Outputs, intercept: Floats, n_features: int
) -> Predictor:
    kind: type[Predictor] = KernelPredictor if kernel.has_features and len(support) else GivenPredictor
    if kernel.is_linear or isinstance(kernel, Function):
        kind = LinearPredictor if kernel.is_linear else FunctionPredictor
    return kind(kernel, vectors, support, outputs, intercept, n_features)
