"""A trained model as plain arrays, and prediction from them."""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from fastsmo._checks.typing import Floats, Indices, Matrix
from fastsmo._engine._expansion import Expansion, has_single, vote
from fastsmo._engine._rows import Rows
from fastsmo._engine._runtime import Team
from fastsmo._kernels.kernels import Kernel
from fastsmo._kernels.layout import arrange, arrange_like, drop_empty_columns, keep_columns, needs_dense
from fastsmo._model.pairs import pair_of_coefficient

CHUNK_VALUES = 1 << 22  # the most temporary values that a prediction makes at a time
DENSE_WEIGHTS = 1 << 24  # a sparse linear model's w is kept dense up to this many entries
# If float32 leaves more than this share of the first rows in doubt, the rest go straight to float64.
TRIAL_ROWS, MOST_DOUBTFUL = 192, 0.5


@dataclass(frozen=True, eq=False)
class Model:
    """A model in LIBSVM's layout. It has one output for each pair of classes, or else just one.

    Output (a, b) is positive for class a. _pairs.py explains the order of outputs and coefficients.
    Methods take X as _kernels.as_samples returns it. Packed forms are made on first use.
    """

    kernel: Kernel
    support: Indices  # the support vectors' rows in the training set, class by class
    vectors: Any  # those rows; or empty, if precomputed; or, for a kernel function, every training sample
    counts: Indices  # support vectors in each class; a single count if there are no classes
    coef: Floats  # [max(classes − 1, 1), support vector]
    intercept: Floats  # by output
    n_features: int  # the columns that X must have; for a precomputed kernel, the training rows

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def decision(self, X: Any, team: Team) -> Floats:
        """[row, output], in float64."""
        values = [self._sums(chunk, team) for chunk in self._chunks(X)]
        result = values[0] if len(values) == 1 else np.concatenate(values)
        result += self.intercept
        return _require_finite(result)

    def winners(self, X: Any, team: Team) -> Indices:
        """The class that each row's float64 decision values vote for: with one output, 0 if it is positive."""
        return np.concatenate([self._winners(chunk, team) for chunk in self._chunks(X)])

    def divided_by(self, divisors: Floats) -> "Model":
        """The model whose outputs are this one's, each divided by its own number."""
        by_coefficient = divisors[self._outputs.repeat(self._segments, axis=0).T]
        return replace(self, coef=self.coef / by_coefficient, intercept=self.intercept / divisors)

    def self_products(self, team: Team) -> Floats:
        """β'Kβ for each output. The kernel must be a named one."""
        products, done = np.zeros(len(self.intercept)), 0
        outputs = self._outputs.repeat(self._segments, axis=0)
        for chunk in self._chunks(self.vectors):
            rows = slice(done, done := done + chunk.shape[0])
            sums = np.take_along_axis(self._sums(chunk, team), outputs[rows], axis=1)
            products += np.bincount(outputs[rows].ravel(), (sums * self.coef[:, rows].T).ravel(), len(products))
        return products

    @cached_property
    def w(self) -> Matrix:
        """A linear model's [output, feature] weights: sparse if the support vectors are."""
        if sp.issparse(self.vectors):
            weights, columns = self._compact_w
            shape = len(self.intercept), self.n_features
            return sp.csr_matrix((weights.data, columns[weights.indices], weights.indptr), shape=shape)
        if not len(self.support):
            return np.zeros((len(self.intercept), self.n_features))
        # Coefficients that sum to zero do not see an offset in the data, but rounding would.
        balanced = abs(self.coef.sum()) < 1e-9 * np.abs(self.coef).sum()
        return self._coef_by_output @ (self.vectors - self.vectors.mean(axis=0) if balanced else self.vectors)

    @property
    def _outputs(self) -> Indices:
        """[segment, row of coef]: the output that those coefficients add to."""
        return pair_of_coefficient(len(self.counts)) if len(self.counts) > 2 else np.zeros((1, 1), np.intp)

    @property
    def _segments(self) -> Indices:
        return self.counts if len(self.counts) > 2 else np.array([len(self.support)], np.intp)

    @cached_property
    def _coef_by_output(self) -> Matrix:
        rows, vectors = np.nonzero(self.coef)
        outputs = self._outputs[np.arange(len(self._segments)).repeat(self._segments)[vectors], rows]
        shape = len(self.intercept), len(self.support)
        return sp.csr_matrix((self.coef[rows, vectors], (outputs, vectors)), shape=shape)

    @cached_property
    def _compact_w(self) -> tuple[Matrix, Indices]:
        vectors, columns = drop_empty_columns(self.vectors)
        return (self._coef_by_output @ vectors).sorted_indices(), columns

    @cached_property
    def _w_by_feature(self) -> Floats | None:
        if not sp.issparse(self.vectors):
            return np.ascontiguousarray(self.w.T)
        return self.w.T.toarray(order="C") if self.n_features * len(self.intercept) <= DENSE_WEIGHTS else None

    @cached_property
    def _rows(self) -> Rows:
        return arrange(self.vectors, Team(1), centred=self.kernel.name == "rbf")

    @cached_property
    def _exact(self) -> Expansion:
        return Expansion(self._rows, self.kernel, self.coef, self._segments.cumsum(), self._outputs, True, Team(1))

    @cached_property
    def _single(self) -> tuple[Expansion, Floats] | None:
        if not (self._is_expanded and has_single(self._rows, self.kernel) and np.abs(self.coef).max() < 1e12):
            return None
        single = Expansion(self._rows, self.kernel, self.coef, self._segments.cumsum(), self._outputs, False, Team(1))
        return single, single.error_terms()

    @property
    def _is_expanded(self) -> bool:
        return self.kernel.name not in ("linear", "precomputed") and len(self.support) > 0

    def _chunks(self, X: Any) -> Iterator[Matrix]:
        if self.kernel.function is not None:
            X = self.kernel.evaluate(X, self.vectors)
        if X.shape[1] != self.n_features:
            wanted = "one for each training row" if self.kernel.name == "precomputed" else "as in training"
            raise ValueError(f"X has {X.shape[1]} features, but the model is expecting {self.n_features}, {wanted}.")
        stays_sparse = sp.issparse(X) and not (self._is_expanded and needs_dense(self._rows))
        width = X.nnz // max(X.shape[0], 1) if stays_sparse else X.shape[1]
        step = CHUNK_VALUES // (width + len(self.intercept)) + 1
        if self._is_expanded:
            step = max(step, min(TRIAL_ROWS, 16 * step))
        for first in range(0, X.shape[0], step):
            yield X if step >= X.shape[0] else X[first : first + step]

    def _sums(self, X: Matrix, team: Team) -> Floats:
        if self._is_expanded:
            return self._exact.sums(arrange_like(X, self._rows, team), team)
        if not len(self.support):
            return np.zeros((X.shape[0], len(self.intercept)))
        if self.kernel.name == "precomputed":
            return np.ascontiguousarray((self._coef_by_output @ X.take(self.support, axis=1).T).T)
        if self._w_by_feature is not None:
            return X @ self._w_by_feature
        weights, columns = self._compact_w
        return (keep_columns(sp.csr_matrix(X), columns) @ weights.T).toarray(order="C")

    def _exact_winners(self, X: Matrix, team: Team) -> Indices:
        return vote(_require_finite(self._sums(X, team) + self.intercept), max(len(self.counts), 2))

    def _winners(self, X: Matrix, team: Team) -> Indices:
        """Vote in float32, and again in float64 wherever its error bound leaves the winner in doubt."""
        if self._single is None:
            return self._exact_winners(X, team)
        if X.shape[0] <= 4 * TRIAL_ROWS:
            winners = self._likely_winners(X, team)
        else:
            trial, rest = self._likely_winners(X[:TRIAL_ROWS], team), X[TRIAL_ROWS:]
            by = self._exact_winners if np.mean(trial < 0) > MOST_DOUBTFUL else self._likely_winners
            winners = np.append(trial, by(rest, team))
        doubtful = np.flatnonzero(winners < 0)
        if len(doubtful):
            winners[doubtful] = self._exact_winners(X[doubtful], team)
        return winners

    def _likely_winners(self, X: Matrix, team: Team) -> Indices:
        assert self._single is not None
        (single, error_terms), rows = self._single, arrange_like(X, self._rows, team)
        decisions = single.sums(rows, team)
        decisions += self.intercept
        return vote(decisions, max(len(self.counts), 2), single.row_terms(rows), error_terms)


def _require_finite(decisions: Floats) -> Floats:
    if not np.isfinite(decisions).all():
        raise ValueError("X holds values so large that the kernel overflows: scale it as the training data was.")
    return decisions
