"""The training sets of many fits, as rows of one Data; and the problems that they make, in batches."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastsmo._checks.typing import Floats, Indices
from fastsmo._model.pairs import class_pairs

POINTS_PER_BATCH = 1 << 17  # bounds the memory of a fit with many classes


class Batch(NamedTuple):
    """Some problems' points, laid end to end. A problem is one output of one fit."""

    fits: Indices  # by problem, as is the next
    outputs: Indices
    starts: Indices
    members: Indices | slice  # by point, as are the rest: its place in the Samples
    coef_rows: Indices | int  # its row in the coefficient table
    rows: Indices
    weights: Floats
    targets: Floats  # a regression's y, or ±1


@dataclass(frozen=True)
class Samples:
    """Fit f has the members from starts[f] to starts[f + 1]: its rows of positive weight, class by class."""

    starts: Indices
    counts: Indices  # [fit, class]; one column if there are no classes
    rows: Indices  # by member, as are the next three: its row of the Data
    positions: Indices  # its place in given_rows
    weights: Floats
    targets: Floats | None  # for regression
    given_starts: Indices  # the rows as each fit was given them, with those of weight zero
    given_rows: Indices
    gammas: Floats | None = None  # by fit, if they are not the Data's own

    @staticmethod
    def gather(
        starts: Indices,
        rows: Indices,
        weights: Floats,
        targets: np.ndarray | None,
        n_classes: int | None = None,
        gammas: Floats | None = None,
    ) -> "Samples":
        """From each fit's rows, laid end to end. With `n_classes`, the targets are indices of classes."""
        n_fits = len(starts) - 1
        width = n_classes or 1
        keys = 0 if n_classes is None or targets is None else targets
        if n_fits > 1:
            keys = keys + np.arange(0, n_fits * width, width).repeat(np.diff(starts))
        if np.ndim(keys) == 0:
            positions = weights.nonzero()[0]
            counts = np.array([[len(positions)]])
        else:
            keys = keys if weights.all() else np.where(weights > 0, keys, n_fits * width)
            counts = np.bincount(keys, minlength=n_fits * width + 1)[:-1].reshape(n_fits, width)
            # Short keys get a radix sort.
            positions = (
                np.asarray(keys).astype(np.min_scalar_type(n_fits * width)).argsort(kind="stable")[: counts.sum()]
            )
        own_starts = np.zeros(n_fits + 1, np.intp)
        counts.sum(axis=1).cumsum(out=own_starts[1:])
        values = targets[positions] if n_classes is None and targets is not None else None
        return Samples(own_starts, counts, rows[positions], positions, weights[positions], values, starts, rows, gammas)

    @staticmethod
    def single(weights: Floats, targets: np.ndarray | None, n_classes: int | None = None) -> "Samples":
        """One fit on every row of the Data."""
        return Samples.gather(np.array([0, len(weights)]), np.arange(len(weights)), weights, targets, n_classes)

    def __len__(self) -> int:
        return len(self.counts)

    @property
    def n_classes(self) -> int:
        return self.counts.shape[1]

    @property
    def n_outputs(self) -> int:
        return max(self.n_classes * (self.n_classes - 1) // 2, 1)

    def members_of(self, fit: int) -> slice:
        return slice(self.starts[fit], self.starts[fit + 1])

    def gamma_of(self, fit: int) -> float | None:
        return None if self.gammas is None else float(self.gammas[fit])

    def class_weights(self) -> Floats:
        """[fit, class]: the total weight."""
        cells = np.arange(self.counts.size).repeat(self.counts.ravel())
        return np.bincount(cells, self.weights, self.counts.size).reshape(self.counts.shape)  # type: ignore[return-value]

    def batches(self) -> Iterator[Batch]:
        """Every output whose classes both have members."""
        if self.n_classes <= 2 and self.counts.all():
            targets = (
                np.tile([1.0, -1.0], len(self)).repeat(self.counts.ravel()) if self.n_classes == 2 else self.targets
            )
            fits = np.arange(len(self))
            values = np.empty(0) if targets is None else targets
            yield Batch(fits, 0 * fits, self.starts, slice(None), 0, self.rows, self.weights, values)
            return
        first, second = class_pairs(self.n_classes)
        counts = self.counts.ravel()
        class_ends = self.counts.cumsum()
        all_fits, all_pairs = (self.counts[:, first] * self.counts[:, second]).nonzero()
        # Enough pairs to keep many threads busy, even when each pair is large.
        size = max(POINTS_PER_BATCH * self.counts.size // (2 * len(self.rows)), min(self.n_classes // 2, 16), len(self))
        for begin in range(0, len(all_fits), size):
            fits = all_fits[begin : begin + size]
            pairs = all_pairs[begin : begin + size]
            cells, coef_rows = np.empty((2, len(pairs), 2), np.intp)
            cells[:, 0], cells[:, 1] = coef_rows[:, 1], coef_rows[:, 0] = first[pairs], second[pairs]
            coef_rows[:, 0] -= 1
            cells = (cells + self.n_classes * fits[:, None]).ravel()
            lengths = counts[cells]
            ends = np.zeros(len(cells) + 1, np.intp)
            lengths.cumsum(out=ends[1:])
            members = np.arange(ends[-1]) + (class_ends[cells] - ends[1:]).repeat(lengths)
            signs = np.ones(len(cells))
            signs[1::2] = -1
            yield Batch(
                fits,
                pairs,
                ends[::2].copy(),
                members,
                coef_rows.ravel().repeat(lengths),
                self.rows[members],
                self.weights[members],
                signs.repeat(lengths),
            )
