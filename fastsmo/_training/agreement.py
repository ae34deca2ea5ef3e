"""Judges how well a smaller model follows the original, on rows that it was not fitted to."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from fastsmo._checks.typing import Floats, Indices, Matrix
from fastsmo._engine._rows import Rows
from fastsmo._engine._runtime import Team
from fastsmo._engine._tiles import OVERLAPS
from fastsmo._model.model import Model
from fastsmo._model.pairs import pair_of_coefficient
from fastsmo._model.predictors import Hardware
from fastsmo._training.reduced_set import kernel_values

WANTED_CHANGES, MOST_MAGNIFICATION = 75, 4  # of labels, under magnified errors
CAUTION = 1.5  # standard errors that are added to an estimate
SPANNING_VECTORS = 500
JITTER = 1e-8  # of a kernel matrix's diagonal
CLASS_ALLOWANCE = 20  # a label may lose this many times the share of rows that the whole may
BLOCK_VALUES, KEPT_VALUES = 1 << 21, 1 << 24  # of the original's outputs


class Verdict(NamedTuple):
    agreement: float  # as measured
    excess: float  # a cautious estimate of the disagreement, over what is allowed

    @property
    def passes(self) -> bool:
        return self.excess <= 1


class HeldOut(NamedTuple):
    rows: Matrix
    places: Indices  # for each row, which of the original's support vectors it is; or −1


class _Block(NamedTuple):
    rows: Matrix
    peaks: Floats  # [row, other class, 2]
    places: tuple[Indices, Indices]  # the output and the row of each of those


class Judge(ABC):
    """Its verdict is on new rows like the held-out ones, which are often the original's training rows.

    Those differ from new rows in one way. At a support vector the original has a peak, made by that vector's own term,
    which no new row meets and no smaller model can follow. So the share of the errors that such peaks explain is taken
    off the original's outputs. That takes two numbers, fitted by least squares.
    """

    def __init__(self, original: Model, held: HeldOut, allowed: float, hardware: Hardware) -> None:
        self.original = original
        self.allowed = allowed
        self.hardware = hardware
        self.n_rows = len(held.places)
        n_outputs = len(original.intercept)
        step = BLOCK_VALUES // n_outputs + 1
        peaks = _peaks(original, held, hardware.team)
        classes = original.counts.cumsum().searchsorted(held.places, "right")
        outputs = pair_of_coefficient(len(original.counts))[classes]
        self.blocks = [
            _Block(held.rows[some], peaks[some], (outputs[some], np.arange(len(peaks[some]))[:, None]))
            for some in (slice(first, first + step) for first in range(0, self.n_rows, step))
        ]
        self.kept = list(self._outputs(original)) if self.n_rows * n_outputs <= KEPT_VALUES else None

    @abstractmethod
    def verdict(self, model: Model) -> Verdict: ...

    def _outputs(self, model: Model) -> Iterator[Floats]:
        """[output, row], for each block."""
        return (np.ascontiguousarray(model.decision(block.rows, self.hardware).T) for block in self.blocks)

    def _compared(self, model: Model) -> Iterator[tuple[Floats, Floats]]:
        """The original's outputs and the model's, for each block."""
        originals = self.kept or self._outputs(self.original)
        for (_, peaks, places), expected, found in zip(self.blocks, originals, self._outputs(model), strict=True):
            if peaks.any():
                terms = peaks.reshape(-1, 2)
                shares = np.linalg.lstsq(terms, (expected[places] - found[places]).ravel(), rcond=None)[0]
                whole = peaks[:, :, 0]
                expected = expected.copy()
                expected[places] -= np.clip(peaks @ shares, np.minimum(whole, 0), np.maximum(whole, 0))
            yield expected, found


def _peaks(original: Model, held: HeldOut, team: Team) -> Floats:
    """[row, other class, 2]: the part of a held-out support vector's own term that a few other vectors do not span.

    Neighbours flatten a low peak more than a high one, so the second figure has that part's share squared.
    """
    kernel = original.kernel
    own = np.flatnonzero(held.places >= 0)
    peaks = np.zeros((len(held.places), len(original.coef), 2))
    others = np.setdiff1d(np.arange(len(original.support)), held.places)
    if not (len(own) and len(others) and kernel.semidefinite) or kernel.is_linear:
        return peaks
    vectors = original.vectors[others[:: max(len(others) // SPANNING_VECTORS, 4)]]
    rows = held.rows[own]
    values = kernel_values(kernel, vectors)
    gram = values.sums(vectors, team)
    products = values.sums(rows, team)
    np.fill_diagonal(gram, gram.diagonal() * (1 + JITTER) + np.finfo(float).tiny)
    spanned = np.square(solve_triangular(cholesky(gram, lower=True), products, lower=True)).sum(axis=0)
    lengths = kernel.diagonal(Rows(rows, None, OVERLAPS[kernel.overlap], team).norms)
    outside = np.maximum(lengths - spanned, 0)
    heights = np.column_stack([outside, outside**2 / np.maximum(lengths, np.finfo(float).tiny)])
    peaks[own] = original.coef[:, held.places[own]].T[:, :, None] * heights[:, None]
    return peaks


class ValueJudge(Judge):
    """Agreement is R², with the original's outputs as the truth."""

    def verdict(self, model: Model) -> Verdict:
        ((expected, found),) = self._compared(model)
        squares = np.square(found - expected)
        variance = expected.var()
        if not variance:
            return Verdict(1.0, 0.0) if not squares.any() else Verdict(0.0, math.inf)
        cautious = squares.mean() + CAUTION * squares.std() / math.sqrt(self.n_rows)
        return Verdict(float(1 - squares.mean() / variance), float(cautious / variance / self.allowed))


class LabelJudge(Judge):
    """Agreement is the share of rows that keep their label.

    Few rows change theirs, so the smallest model to pass on that count alone would be a lucky one. The count is about
    in proportion to the errors, so it is also taken with the errors magnified, in each direction, and scaled back.
    """

    def __init__(
        self, original: Model, held: HeldOut, allowed: float, hardware: Hardware, label: Callable[[Floats], Indices]
    ) -> None:
        super().__init__(original, held, allowed, hardware)
        self.label = label
        self.magnification = np.clip(WANTED_CHANGES / (2 * allowed * self.n_rows), 1, MOST_MAGNIFICATION)

    def verdict(self, model: Model) -> Verdict:
        n_labels = max(len(model.counts), 2)
        magnified = 0
        rows, changed = np.zeros((2, n_labels))
        for expected, found in self._compared(model):
            labels = self.label(expected)
            errors = self.magnification * (found - expected)
            rows += np.bincount(labels, minlength=n_labels)
            changed += np.bincount(labels[self.label(found) != labels], minlength=n_labels)
            magnified += sum(int((self.label(expected + sign * errors) != labels).sum()) for sign in (1, -1))
        cautious = (magnified + CAUTION * math.sqrt(magnified) + 1) / (2 * self.magnification)
        overall = max(changed.sum(), cautious) / (self.allowed * self.n_rows)
        # Otherwise a model that never gave a rare label would pass.
        by_label = changed / np.maximum(CLASS_ALLOWANCE * self.allowed * rows, 1)
        return Verdict(float(1 - changed.sum() / self.n_rows), float(max(overall, by_label.max())))
