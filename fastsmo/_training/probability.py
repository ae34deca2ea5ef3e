"""Class probabilities: a sigmoid for each pair of classes (Platt 2000), then coupling (Wu, Lin and Weng 2004).

As in LIBSVM, a pair's first class has probability 1 / (1 + exp(A·f + B)), where f is the Model's output.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.special import expit

from fastsmo._checks.typing import Floats, Indices
from fastsmo._engine._runtime import Team
from fastsmo._kernels.data import Data
from fastsmo._model.model import CHUNK_VALUES, Model
from fastsmo._model.pairs import class_pairs, pair_of_coefficient
from fastsmo._training.endings import warn
from fastsmo._training.training import Classifier, Trained

FOLDS = 5
LEAST_SLOPE = 1e-3  # log-odds for each standard deviation of f: probabilities rise even where f tells nothing
CERTAIN_SLOPE = 40.0  # for a pair with a class of no weight, whose output is a constant ±1
LEAST_PROBABILITY = 1e-7  # of a class within a pair; LIBSVM's figure, as is the next
COUPLING_TOL = 0.005


def calibrate(
    whole: Classifier,
    trained: Trained,
    fit: Callable[[Classifier], Trained],
    weights: Floats,
    class_weights: Floats,
    random: np.random.RandomState,
) -> Floats:
    """[A or B, pair] for the model that `fit` trained on `whole`.

    Class weights shape the inner models but not the sigmoids, which describe the data as it is.
    """
    data, n_classes, team = whole.data, whole.n_classes, whole.settings.team()
    rows = whole.points.members
    labels, bounds = whole.labels[rows], weights[rows] * class_weights[whole.labels[rows]]
    counts = np.bincount(labels, minlength=n_classes)
    folds = _stratified_folds(labels, random)
    folds[counts[labels] == 1] = -1  # a class cannot spare its only row

    values, converged = np.empty((len(rows), n_classes - 1)), True
    for fold in np.unique(folds):
        held, inner = folds == fold, trained
        if fold >= 0:
            # Each class keeps its total weight, so that the balance is the whole fit's, and ν stays feasible.
            kept = np.bincount(labels[~held], bounds[~held], n_classes)
            fold_weights = np.zeros(data.n_rows)
            fold_weights[rows] = ~held * bounds * (whole.class_weights[labels] / kept[labels])
            inner = fit(Classifier(data, whole.labels, n_classes, fold_weights, whole.settings))
            converged &= not inner.figures["status"].any()
        values[held] = _own_outputs(inner.model, data, rows[held], labels[held], team)
    if not (converged or trained.figures["status"].any()):
        warn("The inner fits for probability=True stopped short of tol. Raise max_iter or max_time, or scale X.")

    platt = _fit_sigmoids(values, labels, weights[rows], counts)
    first, second = class_pairs(n_classes)
    # A few held-out rows can point the wrong way by chance. The whole model's own outputs then say more.
    misled = (platt[2] <= LEAST_SLOPE) & (np.minimum(counts[first], counts[second]) < FOLDS)
    if misled.any():
        values = _own_outputs(trained.model, data, rows, labels, team)
        platt[:, misled] = _fit_sigmoids(values, labels, weights[rows], counts)[:, misled]
    platt[:2, counts[first] * counts[second] == 0] = np.array([[-CERTAIN_SLOPE], [0.0]])
    return platt[:2].copy()


def _stratified_folds(labels: Indices, random: np.random.RandomState) -> Indices:
    """Deal each class's rows, shuffled, around the folds."""
    shuffled = random.permutation(len(labels))
    folds = np.empty(len(labels), np.intp)
    folds[shuffled[labels[shuffled].argsort(kind="stable")]] = np.arange(len(labels)) % FOLDS
    return folds


def _own_outputs(model: Model, data: Data, rows: Indices, labels: Indices, team: Team) -> Floats:
    """[row, other class]: the outputs of the pairs that each of these training rows is in."""
    X = data._matrix if model.kernel.name == "precomputed" else data.X
    model = replace(model, kernel=replace(model.kernel, function=None))  # its values are in X already
    pairs, step = pair_of_coefficient(len(model.counts)), CHUNK_VALUES // len(model.intercept) + 1
    chunks = [slice(first, first + step) for first in range(0, len(rows), step)]
    return np.vstack([np.take_along_axis(model.decision(X[rows[c]], team), pairs[labels[c]], axis=1) for c in chunks])


def _fit_sigmoids(values: Floats, labels: Indices, weights: Floats, counts: Indices) -> Floats:
    """[A, B or standardised slope, pair] of greatest likelihood: damped Newton steps on all pairs at once."""
    n_classes = len(counts)
    n_pairs, pair = n_classes * (n_classes - 1) // 2, pair_of_coefficient(n_classes)[labels].ravel()
    # Platt's targets stop short of 0 and 1, which keeps the slope finite where the classes are separated.
    doubt = 1 / (counts[labels, None] + 2)
    target = np.where(np.arange(n_classes - 1) >= labels[:, None], 1 - doubt, doubt).ravel()
    share = (weights / weights.max()).repeat(n_classes - 1)
    share /= np.bincount(pair, share, n_pairs)[pair]

    def mean(terms: Floats) -> Floats:
        return np.bincount(pair, share * terms, n_pairs).astype(np.float64, copy=False)

    def loss(slope: Floats, level: Floats) -> Floats:
        odds = slope[pair] * f + level[pair]
        return mean(np.logaddexp(0, odds) - target * odds)

    centre = mean(values.ravel())
    f = values.ravel() - centre[pair]
    spread = np.sqrt(mean(f * f))
    spread[spread <= 1e-9 * np.abs(centre)] = 1  # only rounding varies
    f /= spread[pair]

    prior = mean(target).clip(1e-12, 1 - 1e-12)
    slope, level = np.full(n_pairs, LEAST_SLOPE), np.log(prior / (1 - prior))
    current = loss(slope, level)
    for _ in range(100):
        p = expit(slope[pair] * f + level[pair])
        error, curvature = p - target, p * (1 - p)
        by_slope, by_level = mean(error * f), mean(error)
        ss, sl, ll = mean(curvature * f * f) + 1e-12, mean(curvature * f), mean(curvature) + 1e-12
        # The slope's step stops at its bound, and the level takes the best step given that one.
        slope_step = np.maximum((sl * by_level - ll * by_slope) / (ss * ll - sl * sl), LEAST_SLOPE - slope)
        level_step = -(by_level + sl * slope_step) / ll
        gain = -(by_slope * slope_step + by_level * level_step)
        length = 1.0 * (gain > 1e-12)
        if not length.any():
            break
        for _ in range(40):
            trial = loss(slope + length * slope_step, level + length * level_step)
            too_far = trial > current - 1e-4 * length * gain
            if not too_far.any():
                break
            length[too_far] /= 2
        slope, level, current = slope + length * slope_step, level + length * level_step, trial
    return np.array([-slope / spread, slope * centre / spread - level, slope])


def probabilities(decisions: Floats, platt: Floats, n_classes: int, sweep: Indices | None = None) -> Floats:
    """[row, class], from a Model's outputs and each pair's A and B. `sweep` orders the classes for coupling."""
    odds = -(decisions * platt[0] + platt[1])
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
