"""One-against-one: the order of the pairs of classes, and where their coefficients are kept.

Pairs run (0, 1), (0, 2)... (1, 2)... and the first class of a pair is its +1. As in LIBSVM, a row of
class c keeps its coefficient against class d in row d of a table if d < c, and in row d − 1 if not.
"""

from functools import lru_cache

import numpy as np

from fastsmo._checks.typing import Floats, Indices


@lru_cache(maxsize=4)
def class_pairs(n_classes: int) -> tuple[Indices, Indices]:
    """Each pair's first and second class."""
    first, second = np.triu_indices(n_classes, 1)
    return first, second


def classes_of_pair(n_classes: int) -> Indices:
    """[pair, first or second]. No classes make one output, of class 0 alone."""
    return np.column_stack(class_pairs(n_classes)) if n_classes > 1 else np.zeros((1, 2), np.intp)


@lru_cache(maxsize=4)
def pair_of_coefficient(n_classes: int) -> Indices:
    """[class, row of the coefficient table]: the pair that the coefficient belongs to. No classes make one output."""
    first, second = class_pairs(n_classes)
    table = np.zeros((n_classes, max(n_classes - 1, 1)), np.intp)
    table[first, second - 1] = table[second, first] = np.arange(len(first))
    return table


def class_scores(decisions: Floats, n_classes: int) -> Floats:
    """[row, class] from [pair, row]: each class's votes, plus its summed decisions squeezed into (−1/3, 1/3)."""
    votes, confidence = np.zeros((2, n_classes, decisions.shape[1]))
    begin = 0
    for a in range(n_classes - 1):
        against_later = decisions[begin : (begin := begin + n_classes - 1 - a)]
        wins = against_later >= 0
        votes[a] += wins.sum(axis=0)
        votes[a + 1 :] += ~wins
        confidence[a] += against_later.sum(axis=0)
        confidence[a + 1 :] -= against_later
    return (votes + confidence / (3 * (np.abs(confidence) + 1))).T
