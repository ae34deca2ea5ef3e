"""Weighted sums of a named kernel's values against fixed vectors, on this CPU."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fastsmo._checks.inputs import require_finite
from fastsmo._checks.lazy import cached_property
from fastsmo._checks.typing import Floats, Indices, Matrix
from fastsmo._engine._expansion import Expansion, has_single
from fastsmo._engine._outputs import Outputs
from fastsmo._engine._overlaps import table_sums
from fastsmo._engine._rows import Rows
from fastsmo._engine._runtime import Team
from fastsmo._engine._votes import vote as tally
from fastsmo._kernels.kernels import LARGEST_VALUE, Kernel
from fastsmo._kernels.layout import arrange, arrange_like
from fastsmo._kernels.scope import current_store
from fastsmo._kernels.tables import FAR, Content, Kind

# If float32 leaves more than this share of the first rows to recompute, the rest go straight to float64.
TRIAL_ROWS = 192
MOST_RECOMPUTED = 0.5
LEAST_STORED_QUERIES = 64  # fewer cost less than finding the vectors in a scope's store
OUTPUTS_AT_A_TIME = 1 << 20


class Expanded:
    """The vectors are packed on first use, in each precision that is needed. Threads may share it."""

    def __init__(self, kernel: Kernel, vectors: Matrix, outputs: Outputs) -> None:
        self.kernel = kernel
        self.vectors = vectors
        self.outputs = outputs
        self._packed: dict[bool, Expansion] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Expanded, (self.kernel, self.vectors, self.outputs)

    @cached_property
    def rows(self) -> Rows:
        return arrange(self.vectors, self.kernel, Team(1), centred=self.kernel.shift_invariant)

    def packed(self, in_float64: bool, team: Team) -> Expansion:
        if in_float64 not in self._packed:
            self._packed[in_float64] = Expansion(self.rows, self.kernel, self.outputs, in_float64, team)
        return self._packed[in_float64]

    @cached_property
    def _has_single(self) -> bool:
        sizes = np.abs(self.outputs.arrays()[0])
        return has_single(self.rows, self.kernel) and 1e-12 < sizes.max(initial=0) < 1e12

    def queries(self, X: Matrix, team: Team) -> Rows:
        """X, checked and laid out like the vectors."""
        rows = arrange_like(X, self.kernel, self.rows, team)
        if not rows.largest_norm < np.inf:
            require_finite("X", X)
        return rows

    def _stored_sums(self, X: Matrix, team: Team, in_float64: bool) -> Callable[[slice], Floats] | None:
        """A way to the sums of some of X's rows, if a scope's store has their overlaps with the vectors."""
        store = current_store()
        kernel = self.kernel
        if store is None or X.shape[0] < LEAST_STORED_QUERIES:
            return None
        kind = Kind.of(X, kernel.overlap, kernel.shift_invariant)
        if kind != Kind.of(self.vectors, kernel.overlap, kernel.shift_invariant):
            return None
        found = store.table_for_queries(Content(self.vectors, team), Content(X, team), kind, in_float64)
        if found is None:
            return None
        (table, vectors), queries = found
        norms = table.norms
        terms = self.outputs.arrays()
        largest = np.maximum(norms[vectors].max(), norms[queries].max())
        if not largest < LARGEST_VALUE or (kernel.link == "decay" and kernel.gamma * largest > FAR):
            return None
        return lambda some: table_sums(table.values, norms, kernel, vectors, queries[some], *terms, team)

    def sums(self, X: Matrix, team: Team) -> Floats:
        """[output, row], in float64."""
        if (stored := self._stored_sums(X, team, True)) is not None:
            return stored(slice(None))
        return self.packed(True, team).sums(self.queries(X, team), team)

    def winners(self, X: Matrix, intercept: Floats, n_classes: int, team: Team) -> Indices:
        """The class that each row's float64 outputs vote for; -1 if they are not finite.

        It votes in float32, and again in float64 wherever the error bound leaves the winner open.
        """

        if (stored := self._stored_sums(X, team, False)) is not None:
            step = OUTPUTS_AT_A_TIME // len(intercept) + 16
            parts = (stored(slice(first, first + step)) + intercept[:, None] for first in range(0, X.shape[0], step))
            votes = [np.where(np.isfinite(part).all(axis=0), tally(part, n_classes), -1) for part in parts]
            return np.concatenate(votes)

        def vote(rows: Matrix, in_float64: bool) -> Indices:
            return self.packed(in_float64, team).winners(self.queries(rows, team), intercept, n_classes, team)

        if not self._has_single:
            return vote(X, True)
        if X.shape[0] <= 4 * TRIAL_ROWS:
            winners = vote(X, False)
        else:
            trial = vote(X[:TRIAL_ROWS], False)
            winners = np.append(trial, vote(X[TRIAL_ROWS:], bool(np.mean(trial < 0) > MOST_RECOMPUTED)))
        to_recompute = np.flatnonzero(winners < 0)
        if len(to_recompute):
            winners[to_recompute] = vote(X[to_recompute], True)
        return winners
