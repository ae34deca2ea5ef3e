"""The one cross-validation loop. Searches, the command line's -v and probability=True all go through it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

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
ROWS_AT_A_TIME = 1 << 19  # each has a dozen numbers beside its coefficients
# Fits that each leave out at most this share of the rows take their starts in groups of this many.
SEEDED_SHARE = 0.03
GROUP = 8
CLEAR_SPREAD = 50  # times tol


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
        span = slice(self.starts[first], self.starts[last])
        starts = self.starts[first : last + 1] - self.starts[first]
        targets = None if self.targets is None else self.targets[span]
        gammas = self.gammas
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
    together = data.is_shared(folds.n_classes or 1) or (per_row == folds.Cs.shape[1] and settings.device == "cpu")
    if settings.deadline < np.inf or np.isinf(folds.Cs).any():
        together = False
    first, end = (len(folds) * k // part[1] for k in (part[0], part[0] + 1))
    seeds = _seeds(data, formulation, folds, settings)
    while first < end:
        room = folds.starts[first] + min(
            COEFFICIENTS_AT_A_TIME * (4 if len(folds) > 5 else 1) // per_row, ROWS_AT_A_TIME
        )
        last = max(int(np.searchsorted(folds.starts, room, side="right")) - 1, first + 1) if together else first + 1
        yield from _train_run(data, formulation, folds, settings, seeds, first, min(last, end))
        first = last


def _train_run(
    data: Data, formulation: Formulation, folds: Folds, settings: Settings, seeds: Floats | None, first: int, last: int
) -> Iterator[tuple[int, Solutions | ValueError]]:
    try:
        samples = folds.samples(first, last)
        if not np.diff(samples.starts).all():
            raise ValueError("Invalid input - all samples have zero or negative weights. sample_weight is all zero.")
        start = None
        if seeds is not None:
            groups = (np.arange(first, last) // GROUP).repeat(np.diff(samples.starts))
            start = seeds[groups, :, samples.rows].T * samples.weights
        if folds.start is not None:
            start = folds.start.take(folds.starts[first] + samples.positions, axis=1)
        found: Solutions | ValueError = train(
            data, formulation, samples, settings.restarted(), folds.Cs[first:last], start
        )
    except ValueError as error:
        found = error
    if isinstance(found, Solutions):
        data.count_work(found.work)
    if isinstance(found, Solutions) or last == first + 1:
        yield first, found
        return
    for half in ((first, (first + last) // 2), ((first + last) // 2, last)):
        yield from _train_run(data, formulation, folds, settings, seeds, *half)


def _seeds(data: Data, formulation: Formulation, folds: Folds, settings: Settings) -> Floats | None:
    """[group, other class, row of the Data]: a start, per unit of weight, for folds of nearly all the rows.

    It is the answer on the rows that the group's folds have in common, found in the same way (Joulani, György and
    Szepesvári 2015). The answer for all the rows would be nearer, but a held-out label survives in it, within tol.
    """
    n_groups = -(-len(folds) // GROUP)
    if n_groups < 3 or folds.start is not None or np.isinf(folds.Cs).any():
        return None
    if settings.callback or not (data.kernel.semidefinite and settings.is_unlimited):
        return None
    n_outputs = max((folds.n_classes or 2) - 1, 1)
    if np.count_nonzero(folds.weights) < (1 - SEEDED_SHARE) * data.n_rows * len(folds):
        return None
    if n_groups * n_outputs * data.n_rows > 8 * COEFFICIENTS_AT_A_TIME:
        return None
    common = {group: found for group in range(n_groups) if (found := _common_part(folds, group, data.n_rows))}
    if not common:
        return None

    groups = np.array(list(common))
    each_entries, weights = zip(*common.values(), strict=True)
    starts, entries = end_to_end(list(each_entries))
    targets = None if folds.targets is None else folds.targets[entries]
    gammas = None if folds.gammas is None else folds.gammas[GROUP * groups]
    Cs = folds.Cs[GROUP * groups, :1]
    parts = Folds(starts, folds.rows[entries], np.concatenate(weights), targets, folds.n_classes, Cs, gammas)
    seeds = np.zeros((n_groups, n_outputs, data.n_rows))
    for first, solutions in train_folds(data, formulation, parts, settings):
        if isinstance(solutions, ValueError):  # these folds start cold, and meet the error if it is theirs too
            continue
        samples = solutions.samples
        own_groups = groups[first : first + len(solutions.samples)]
        seeds[own_groups.repeat(np.diff(samples.starts)), :, samples.rows] = (solutions.coef[0] / samples.weights).T
        seeds[own_groups[~_are_well_determined(solutions)]] = 0
    return seeds


def _common_part(folds: Folds, group: int, n_rows: int) -> tuple[Indices, Floats] | None:
    """The entries of a group's first fold whose rows all its folds have, and their weights.

    None unless each fold, from its own rows alone, would pose the same problem on them.
    """
    fits = slice(GROUP * group, min(GROUP * (group + 1), len(folds)))
    starts = folds.starts[fits.start : fits.stop + 1]
    if np.ptp(folds.Cs[fits, 0]):
        return None
    if folds.gammas is not None and np.ptp(folds.gammas[fits]) > 0.1 * folds.gammas[fits.start]:
        return None
    used = starts[0] + np.flatnonzero(folds.weights[starts[0] : starts[-1]])
    entries = np.full((len(starts) - 1, n_rows), -1)  # [fold, row]
    entries[np.searchsorted(starts, used, side="right") - 1, folds.rows[used]] = used
    entries = entries[:, entries.min(axis=0) >= 0]
    if not entries.size or (folds.targets is not None and (folds.targets[entries] != folds.targets[entries[0]]).any()):
        return None
    weights = folds.weights[entries]
    if folds.n_classes and folds.targets is not None and (weights != weights[0]).any():
        # Balanced class weights count a fold's labels. Balancing the common rows anew forgets those counts.
        for fold, (first, last) in enumerate(pairwise(starts)):
            weights[fold] = keeping_balance(folds.weights[first:last], folds.targets[first:last], entries[fold] - first)
    return (entries[0], weights[0]) if (np.abs(weights - weights[0]) <= 1e-12 * weights).all() else None


def _are_well_determined(solutions: Solutions) -> np.ndarray:
    """By fit: whether its outputs vary by far more than tol. If not, their order depends on the start."""
    n_fits = len(solutions.samples)
    n_rows = solutions.data.n_rows
    rows = np.arange(0, n_rows, n_rows // 32 + 1)
    outputs = solutions.held_out(np.tile(rows, n_fits), len(rows) * np.arange(n_fits + 1))[0]
    spreads = outputs.reshape(-1, n_fits, len(rows)).std(axis=2).T
    margins = 1 if solutions.margins is None else solutions.margins[0]
    return np.median(spreads * margins, axis=1) > CLEAR_SPREAD * solutions.tols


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
