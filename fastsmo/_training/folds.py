"""The one cross-validation loop. Searches, the command line's -v and probability=True all go through it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from fastsmo._checks.settings import Settings
from fastsmo._checks.typing import Floats, Indices
from fastsmo._kernels.data import Data
from fastsmo._training.formulations import Formulation
from fastsmo._training.samples import Samples
from fastsmo._training.solutions import Solutions
from fastsmo._training.training import train

# Fits are solved together while their coefficients number up to this many, which bounds a job's memory.
COEFFICIENTS_AT_A_TIME = 1 << 20
# Fits that each leave out at most this share of the rows start from the answer for all of them.
SEEDED_SHARE = 0.03


@dataclass(frozen=True)
class Folds:
    """Training sets on one Data, laid end to end: fit f has the entries from starts[f] to starts[f + 1]."""

    starts: Indices
    rows: Indices
    weights: Floats
    targets: np.ndarray | None  # indices of classes, if n_classes is given
    n_classes: int | None
    Cs: Floats  # [fit, step], ascending
    gammas: Floats | None = None  # by fit, if they are not the Data's own
    start: Floats | None = None  # [other class, entry]

    def __len__(self) -> int:
        return len(self.Cs)

    def samples(self, first: int, last: int) -> Samples:
        span, starts = slice(self.starts[first], self.starts[last]), self.starts[first : last + 1] - self.starts[first]
        targets, gammas = (None if self.targets is None else self.targets[span]), self.gammas
        gammas = None if gammas is None else gammas[first:last]
        return Samples.gather(starts, self.rows[span], self.weights[span], targets, self.n_classes, gammas)


def expect_folds(data: Data, folds: Folds, repeats: float = 1) -> None:
    """Let the Data keep its kernel values, if these fits, made so many times, would repay that."""
    keys = np.zeros(data.n_rows, np.intp)
    if folds.n_classes is not None and folds.targets is not None:  # so a pair's rows stand together
        keys[folds.rows] = folds.targets
    fits = (
        repeats
        * folds.Cs.shape[1]
        * np.square(np.add.reduceat(np.sign(folds.weights), folds.starts[:-1]) / data.n_rows).sum()
    )
    data.expect(keys.argsort(kind="stable"), fits, folds.gammas)


def train_folds(
    data: Data, formulation: Formulation, folds: Folds, settings: Settings, part: tuple[int, int] = (0, 1)
) -> Iterator[tuple[int, Solutions | ValueError]]:
    """Each run of fits, with the index of its first. A fit that fails comes alone, as its error.

    `part` is (k, n), for only the kth of n equal shares of the fits.
    """
    settings = replace(settings, cache_each_thread=True)
    per_row = folds.Cs.shape[1] * max((folds.n_classes or 2) - 1, 1)
    together = data.is_shared or (per_row == folds.Cs.shape[1] and settings.device == "cpu")
    if settings.deadline < np.inf or np.isinf(folds.Cs).any():
        together = False
    first, end = (len(folds) * k // part[1] for k in (part[0], part[0] + 1))
    seed = _Seed.for_folds(data, formulation, folds, settings)
    while first < end:
        room = folds.starts[first] + COEFFICIENTS_AT_A_TIME * (4 if len(folds) > 5 else 1) // per_row
        last = max(int(np.searchsorted(folds.starts, room, side="right")) - 1, first + 1) if together else first + 1
        yield from _train_run(data, formulation, folds, settings, seed, first, min(last, end))
        first = last


def _train_run(
    data: Data, formulation: Formulation, folds: Folds, settings: Settings, seed: "_Seed | None", first: int, last: int
) -> Iterator[tuple[int, Solutions | ValueError]]:
    try:
        samples = folds.samples(first, last)
        if not np.diff(samples.starts).all():
            raise ValueError("Invalid input - all samples have zero or negative weights. sample_weight is all zero.")
        start = None if seed is None else seed.coef.take(samples.rows, axis=1)
        if folds.start is not None:
            start = folds.start.take(folds.starts[first] + samples.positions, axis=1)
        found: Solutions | ValueError = train(
            data, formulation, samples, settings.restarted(), folds.Cs[first:last], start
        )
    except ValueError as error:
        found = error
    if isinstance(found, Solutions) or last == first + 1:
        yield first, found
        return
    for half in ((first, (first + last) // 2), ((first + last) // 2, last)):
        yield from _train_run(data, formulation, folds, settings, seed, *half)


@dataclass(frozen=True)
class _Seed:
    """The answer for all the rows, as a start for folds that are nearly all of them (DeCoste and Wagstaff 2000).

    That is fair: a convex problem's optimum does not depend on its start, and each fold is certified on its own rows.
    """

    coef: Floats  # [other class, row of the Data]

    @staticmethod
    def for_folds(data: Data, formulation: Formulation, folds: Folds, settings: Settings) -> "_Seed | None":
        if len(folds) <= 8 or folds.start is not None or not (data.kernel.semidefinite and settings.is_unlimited):
            return None
        used = folds.weights > 0
        if settings.callback or np.count_nonzero(used) < (1 - SEEDED_SHARE) * data.n_rows * len(folds):
            return None
        weights, targets = np.zeros(data.n_rows), None
        weights[folds.rows[used]] = folds.weights[used]
        if folds.targets is not None:
            targets = np.zeros(data.n_rows, folds.targets.dtype)
            targets[folds.rows] = folds.targets
            if (targets[folds.rows] != folds.targets).any():  # the fits differ in more than their rows
                return None
        gammas = None if folds.gammas is None else folds.gammas[:1]
        if (folds.Cs[:, 0] != folds.Cs[0, 0]).any() or np.isinf(folds.Cs[0, 0]):
            return None
        if folds.gammas is not None and not np.allclose(folds.gammas, folds.gammas[0], rtol=0.1, atol=0):
            return None
        samples = replace(Samples.single(weights, targets, folds.n_classes), gammas=gammas)
        try:
            solved = train(data, formulation, samples, settings, folds.Cs[:1, :1])
        except ValueError:
            return None
        coef = np.zeros((solved.coef.shape[1], data.n_rows))
        coef[:, samples.rows] = solved.coef[0]
        return _Seed(coef)


def deal_folds(labels: Indices, n_folds: int, random: np.random.RandomState) -> Indices:
    """Each row's fold. Each class's rows are shuffled and dealt around, which keeps its share in every fold."""
    shuffled = random.permutation(len(labels))
    folds = np.empty(len(labels), np.intp)
    folds[shuffled[labels[shuffled].argsort(kind="stable")]] = np.arange(len(labels)) % n_folds
    return folds


def end_to_end(parts: list[Indices]) -> tuple[Indices, Indices]:
    """Their starts, and all their entries."""
    return np.cumsum([0, *map(len, parts)]), np.concatenate(parts)


def keeping_balance(weights: Floats, labels: Indices, kept: Indices) -> Floats:
    """The weights of the kept rows, scaled so that each class has the total that it has among all the rows."""
    own = labels[kept]
    return weights[kept] * np.bincount(labels, weights)[own] / np.bincount(own, weights[kept])[own]
