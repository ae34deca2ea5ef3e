"""What `tol` means where a model's outputs carry units, so that small units do not make every start "optimal"."""

import math

import numpy as np

from fastsmo._checks.typing import Floats

BULK = 0.75  # of the weight: the spread covers this much, so the rest may be outliers
TIED = 1e-12  # of the largest deviation: targets this close to the median count as equal to it
PROVABLE = 64 * float(np.finfo(float).eps)  # of an output's size: rounding leaves room to prove this


def regression_tol(tol: float, targets: Floats, weights: Floats | None = None, epsilon: float = 0.0) -> float:
    """tol × min(1, the targets' spread): the violation that a regression aims at, and reports as its `tol`.

    The spread is the distance from the median that holds three quarters of the other targets, by weight, or
    `epsilon` if that is more. Constant targets have their own size as their spread.
    """
    if weights is not None and weights.min() == weights.max():
        weights = None
    elif weights is not None:
        targets = targets[weights > 0]
        weights = weights[weights > 0]
    median = _quantile(targets, weights, 0.5)
    deviations = np.abs(targets - median)
    others = deviations > TIED * deviations.max() + PROVABLE * abs(median)
    if others.any():
        spread = _quantile(deviations[others], None if weights is None else weights[others], BULK)
    else:
        spread = abs(median)
    return scaled_tol(tol, max(spread, epsilon), abs(median))


def scaled_tol(tol: float, spread: float, size: float) -> float:
    """tol × min(1, spread), but no less than can be proven of outputs of this size.

    The factor is the nearest power of two, so that the folds of a job mostly share it, and are solved together.
    """
    factor = max(spread, PROVABLE * size / tol)
    return math.ldexp(tol, round(math.log2(factor))) if spread > 0 and factor < 1 else tol


def _quantile(values: Floats, weights: Floats | None, share: float) -> float:
    """The least value that has this share of the weight at or under it."""
    if weights is None:
        rank = math.ceil(share * len(values)) - 1
        return float(np.partition(values, rank)[rank])
    order = values.argsort()
    reached = weights[order].cumsum()
    return float(values[order[reached.searchsorted(share * reached[-1])]])
