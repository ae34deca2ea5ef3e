"""One-against-one: which rows each pair of classes has, and where its coefficients are kept.

Pairs run (0, 1), (0, 2)... (1, 2)... and the first class of a pair is its +1. As in LIBSVM, a row of
class c keeps its coefficient against class d in row d of a table if d < c, and in row d − 1 if not.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from fastsmo._checks.typing import Floats, Indices

POINTS_PER_BATCH = 1 << 17  # bounds the memory of a fit with many classes


@lru_cache(maxsize=4)
def class_pairs(n_classes: int) -> tuple[Indices, Indices]:
    """Each pair's first and second class."""
    first, second = np.triu_indices(n_classes, 1)
    return first, second


@lru_cache(maxsize=4)
def pair_of_coefficient(n_classes: int) -> Indices:
    """[class, row of the coefficient table]: the pair that the coefficient belongs to."""
    first, second = class_pairs(n_classes)
    table = np.empty((n_classes, n_classes - 1), np.intp)
    table[first, second - 1] = table[second, first] = np.arange(len(first))
    return table


class PairBatch(NamedTuple):
    """Some pairs' points, laid end to end."""

    pairs: Indices
    starts: Indices
    points: Indices
    signs: Floats
    coef_rows: Indices  # by point: its row in the coefficient table


def pair_batches(labels: Indices, n_classes: int) -> Iterator[PairBatch]:
    """Every pair whose two classes both appear in `labels`."""
    counts = np.bincount(labels, minlength=n_classes)
    by_class, class_ends = labels.astype(np.int16).argsort(kind="stable"), counts.cumsum()
    first, second = class_pairs(n_classes)
    remaining = np.flatnonzero(counts[first] * counts[second])
    # Enough pairs to keep many threads busy, even when each pair is large.
    per_batch = max(POINTS_PER_BATCH * n_classes // (2 * len(labels)), min(n_classes // 2, 16))
    for begin in range(0, len(remaining), per_batch):
        pairs = remaining[begin : begin + per_batch]
        classes = np.array([first[pairs], second[pairs]]).T.ravel()
        lengths = counts[classes]
        ends = lengths.cumsum()
        places = np.arange(ends[-1]) + (class_ends[classes] - ends).repeat(lengths)
        signs, coef_rows = np.ones(len(classes)), np.array([second[pairs] - 1, first[pairs]]).T.ravel()
        signs[1::2] = -1
        starts = np.concatenate([[0], ends[1::2]])
        yield PairBatch(pairs, starts, by_class[places], signs.repeat(lengths), coef_rows.repeat(lengths))
