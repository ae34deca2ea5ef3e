"""The training sets of many fits, as rows of one Data; and the problems that they make, in batches."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fastsmo._checks.typing import Floats, Indices
from fastsmo._engine._members import pair_points, sort_members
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


@dataclass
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
        labels = None if n_classes is None or targets is None else targets.astype(np.intp, copy=False)
        own_starts, counts, positions = sort_members(starts, weights, labels, n_classes or 1)
        values = targets[positions] if n_classes is None and targets is not None else None
        return Samples(own_starts, counts, rows[positions], positions, weights[positions], values, starts, rows, gammas)

    @staticmethod
    def single(weights: Floats, targets: np.ndarray | None, n_classes: int | None = None) -> "Samples":
        """One fit on every row of the Data."""
        starts = np.array([0, len(weights)], np.intp)
        return Samples.gather(starts, np.arange(len(weights)), weights, targets, n_classes)

    def __len__(self) -> int:
        return len(self.counts)

    @property
    def n_classes(self) -> int:
        return self.counts.shape[1]

    @property
    def n_outputs(self) -> int:
        return max(self.n_classes * (self.n_classes - 1) // 2, 1)

    @property
    def has_every_class(self) -> bool:
        return int(np.count_nonzero(self.counts)) == self.counts.size

    def members_of(self, fit: int) -> slice:
        return slice(self.starts[fit], self.starts[fit + 1])

    def gamma_of(self, fit: int) -> float | None:
        return None if self.gammas is None else float(self.gammas[fit])

    def class_weights(self) -> Floats:
        """[fit, class]: the total weight."""
        cells = np.arange(self.counts.size).repeat(self.counts.ravel())
        return np.bincount(cells, self.weights, self.counts.size).reshape(self.counts.shape)  # type: ignore[return-value]

    def batches(self, by_pair: bool = False) -> Iterator[Batch]:
        """Every output whose classes both have members. `by_pair` makes one batch of each pair of classes."""
        if self.n_classes <= 2 and self.has_every_class:
            targets = np.empty(0) if self.targets is None else self.targets
            if self.n_classes == 2:
                targets = np.array([1.0, -1.0] * len(self)).repeat(self.counts.ravel())
            fits = np.arange(len(self))
            yield Batch(fits, 0 * fits, self.starts, slice(None), 0, self.rows, self.weights, targets)
            return
        first, second = class_pairs(self.n_classes)
        all_fits, all_pairs = (self.counts.take(first, axis=1) * self.counts.take(second, axis=1)).nonzero()
        if by_pair:
            order = all_pairs.argsort(kind="stable")
            all_fits, all_pairs = all_fits[order], all_pairs[order]
            begins = np.unique(all_pairs, return_index=True)[1].tolist()
        else:  # enough pairs to keep many threads busy, even when each pair is large
            size = POINTS_PER_BATCH * self.counts.size // (2 * len(self.rows))
            begins = list(range(0, len(all_fits), max(size, min(self.n_classes // 2, 16), len(self))))
        for begin, end in pairwise([*begins, len(all_fits)]):
            fits = all_fits[begin:end]
            pairs = all_pairs[begin:end]
            starts, members, coef_rows, signs = pair_points(self.counts, fits, first[pairs], second[pairs])
            yield Batch(fits, pairs, starts, members, coef_rows, self.rows[members], self.weights[members], signs)
