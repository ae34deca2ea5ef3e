"""What `tol` means where a model's outputs carry units, so that small units do not make every start "optimal"."""

import math

import numpy as np

from fastsmo._checks.typing import Floats, Indices
from fastsmo._engine._gram import Gram, multiply
from fastsmo._kernels.data import Data

BULK = 0.75  # of the weight: the spread covers this much, so the rest may be outliers
TIED = 1e-12  # of the largest deviation: targets this close to the median count as equal to it
SAMPLED_ROWS, STAND_INS = 64, 8  # for a guess at a one-class model's outputs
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
    return scaled_tol(tol, max(_spread(targets, weights, median), epsilon), abs(median))


def one_class_tol(tol: float, data: Data, gamma: float | None, rows: Indices, mass: float) -> float:
    """tol × min(1, the outputs' spread), for coefficients that sum to `mass`."""
    sample = np.ascontiguousarray(rows[:: len(rows) // SAMPLED_ROWS + 1])
    step = len(sample) // STAND_INS + 1
    stand_ins = np.ascontiguousarray(sample[::step])  # for the support vectors
    shares = np.full(len(stand_ins), mass / len(stand_ins))
    outputs, errors = multiply(data.gram(gamma), sample, stand_ins, shares, data.settings.team())
    # Measured from the stand-ins' own outputs, as under a narrow kernel all the others are nearly 0.
    centre = _quantile(outputs[::step], None, 0.5)
    spread = _spread(outputs, None, centre)
    rounding = 8 * float(errors.max())
    return scaled_tol(tol, spread, rounding / PROVABLE) if spread > rounding else tol


def squared_width(data: Data, gram: Gram, gamma: float | None, rows: Indices) -> float:
    """The squared distance between two far-apart rows in feature space: at least a quarter of the largest."""
    own = data.diagonal(gamma)[rows]
    far = 0
    team = data.settings.team()
    for _ in range(2):
        distances = own + own[far] - 2 * multiply(gram, rows, rows[[far]], np.ones(1), team)[0]
        far = int(distances.argmax())
    return max(float(distances[far]), 0.0)


def scaled_tol(tol: float, spread: float, size: float) -> float:
    """tol × min(1, spread), but no less than can be proven of outputs of this size.

    The factor is the nearest power of two, so that the folds of a job mostly share it, and are solved together.
    """
    factor = max(spread, PROVABLE * size / tol)
    return math.ldexp(tol, round(math.log2(factor))) if spread > 0 and factor < 1 else tol


def _spread(values: Floats, weights: Floats | None, centre: float) -> float:
    """The distance from the centre that holds the bulk of the other values; or its own size, if there are none."""
    deviations = np.abs(values - centre)
    others = deviations > TIED * deviations.max() + PROVABLE * abs(centre)
    if not others.any():
        return abs(centre)
    return _quantile(deviations[others], None if weights is None else weights[others], BULK)


def _quantile(values: Floats, weights: Floats | None, share: float) -> float:
    """The least value that has this share of the weight at or under it."""
    if weights is None:
        rank = math.ceil(share * len(values)) - 1
        return float(np.partition(values, rank)[rank])
    order = values.argsort()
    reached = weights[order].cumsum()
    return float(values[order[reached.searchsorted(share * reached[-1])]])
