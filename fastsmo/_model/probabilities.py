"""Class probabilities: a sigmoid for each pair of classes (Platt 2000), then coupling (Wu, Lin and Weng 2004).

As in LIBSVM, a pair's first class has probability 1 / (1 + exp(A·f + B)), where f is the Model's output.
"""

import numpy as np

from fastsmo._checks.typing import Floats, Indices
from fastsmo._model.pairs import class_pairs

LEAST_PROBABILITY = 1e-7  # of a class within a pair; LIBSVM's figure, as is the next
COUPLING_TOL = 0.005


def expit(odds: Floats) -> Floats:
    return 1 / (1 + np.exp(-odds.clip(-700, 700)))


def probabilities(decisions: Floats, sigmoids: Floats, n_classes: int, sweep: Indices | None = None) -> Floats:
    """[row, class], from a Model's [output, row] and each pair's A and B. `sweep` orders the classes for coupling."""
    if n_classes == 1:
        return np.ones((decisions.shape[1], 1))
    odds = -(decisions.T * sigmoids[0] + sigmoids[1])
    if n_classes == 2:
        return expit(np.hstack([odds, -odds])).clip(LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)
    wins, step = expit(odds).clip(LEAST_PROBABILITY, 1 - LEAST_PROBABILITY), (1 << 18) // n_classes**2 + 1
    return np.vstack([_couple(wins[first : first + step], n_classes, sweep) for first in range(0, len(wins), step)])


def _couple(wins: Floats, n_classes: int, sweep: Indices | None) -> Floats:
    """The p with sum 1 that minimises p'Qp = Σ (r_ba·p_a − r_ab·p_b)², where r_ab is a's chance against b.

    The paper's coordinate descent and stopping rule, not an exact solve, so that the figures are LIBSVM's.
    """
    first, second = class_pairs(n_classes)
    r = np.zeros((len(wins), n_classes, n_classes))
    r[:, first, second], r[:, second, first] = wins, 1 - wins
    Q = -r * r.transpose(0, 2, 1)
    Q[:, range(n_classes), range(n_classes)] = (r * r).sum(axis=1)

    result = np.full((len(wins), n_classes), 1 / n_classes)
    unsettled, p = np.arange(len(wins)), result.copy()
    for _ in range(max(100, n_classes)):
        Qp = np.einsum("nab,nb->na", Q, p)
        going = np.abs(Qp - (p * Qp).sum(axis=1, keepdims=True)).max(axis=1) >= COUPLING_TOL / n_classes
        if not going.any():
            break
        unsettled, Q, p, Qp = unsettled[going], Q[going], p[going], Qp[going]
        for a in range(n_classes) if sweep is None else sweep:
            change = (np.einsum("na,na->n", p, Qp) - Qp[:, a]) / Q[:, a, a]
            p[:, a] += change
            Qp += change[:, None] * Q[:, a]
            p /= 1 + change[:, None]
            Qp /= 1 + change[:, None]
        result[unsettled] = p
    return result
