"""Fits the sigmoids that turn each pair's outputs into probabilities, on held-out outputs (Platt 2000)."""

import math
from dataclasses import replace

import numpy as np

from fastsmo._checks.typing import Figures, Floats, Indices
from fastsmo._checks.warn import warn_unconverged
from fastsmo._engine._batch import STATUSES
from fastsmo._model.pairs import class_pairs, pair_of_coefficient
from fastsmo._model.probabilities import expit
from fastsmo._training.folds import Folds, deal_folds, end_to_end, keeping_balance, train_folds
from fastsmo._training.samples import Samples
from fastsmo._training.solutions import Solutions

FOLDS = 5
FITS = 1 + FOLDS * (1 - 1 / FOLDS) ** 2  # the kernel work, in whole fits
LEAST_SLOPE = 1e-3  # log-odds for each standard deviation of f: probabilities rise even where f tells nothing
HURRIED_ROWS = 256
MAX_TIME = STATUSES.index("max_time")
CERTAIN_SLOPE = 40.0  # for a pair with a class of no weight, whose output is a constant ±1


def calibrate(whole: Solutions, class_weights: Floats, random: np.random.RandomState) -> Floats:
    """[A or B, pair] for a lone fit at one C.

    Class weights shape the inner models but not the sigmoids, which describe the data as it is.
    """
    samples = whole.samples
    n_classes = whole.samples.n_classes
    counts = whole.samples.counts[0]
    labels = np.arange(n_classes).repeat(counts)
    as_given = samples.positions.argsort()
    weights, (first, second) = samples.weights / class_weights[labels], class_pairs(n_classes)
    if (whole.figures["status"] == MAX_TIME).any():
        sigmoids = _hurried_sigmoids(whole, labels, weights, random)
    else:
        folds = np.empty(len(labels), np.intp)
        folds[as_given] = deal_folds(labels[as_given], FOLDS, random)
        folds[counts[labels] == 1] = -1  # a class cannot spare its only row
        sigmoids = _fit_sigmoids(samples, _held_out_values(whole, labels, folds), weights)
        # A few held-out rows can point the wrong way by chance. The whole model's own outputs then say more.
        misled = (sigmoids[2] <= LEAST_SLOPE) & (np.minimum(counts[first], counts[second]) < FOLDS)
        if misled.any():
            sigmoids[:, misled] = _own_sigmoids(whole, samples, weights)[:, misled]
    sigmoids[:2, counts[first] * counts[second] == 0] = np.array([[-CERTAIN_SLOPE], [0.0]])
    return sigmoids[:2].copy()


def _own_sigmoids(whole: Solutions, samples: Samples, weights: Floats) -> Floats:
    """From the whole model's outputs at rows that it was trained on."""
    return _fit_sigmoids(samples, whole.held_out(samples.rows, samples.starts, samples.counts)[0], weights)


def _hurried_sigmoids(whole: Solutions, labels: Indices, weights: Floats, random: np.random.RandomState) -> Floats:
    """With no time left for inner fits, or even for every row's output: from a few rows of each class."""
    counts = whole.samples.counts[0]
    shuffled = random.permutation(len(labels))
    ranks = np.arange(len(labels)) - (counts.cumsum() - counts).repeat(counts)
    some = shuffled[labels[shuffled].argsort(kind="stable")][ranks < max(HURRIED_ROWS // len(counts), FOLDS)]
    scaled = keeping_balance(weights, labels, some)
    few = Samples.gather(np.array([0, len(some)]), whole.samples.rows[some], scaled, labels[some], len(counts))
    return _own_sigmoids(whole, few, few.weights)


def _held_out_values(whole: Solutions, labels: Indices, folds: Indices) -> Floats:
    """[other class, member]: the outputs of each member's own pairs, from the fit that left it out."""
    samples = whole.samples
    n_classes = whole.samples.n_classes
    values = np.empty((n_classes - 1, len(labels)))

    def record(solutions: Solutions, held: list[Indices]) -> None:
        starts, members = end_to_end(held)
        counts = np.array([np.bincount(labels[some], minlength=n_classes) for some in held])
        outputs = solutions.held_out(samples.rows[members], starts, counts)[0]
        # A fold's intercept can differ from the whole's by far more than its outputs vary, and a sigmoid would
        # magnify that. So each fold's outputs are moved to have the whole's mean over the training rows.
        shifts = np.nan_to_num(_mean_outputs(whole) - _mean_outputs(solutions))
        outputs += shifts[:, pair_of_coefficient(n_classes)].reshape(counts.size, -1).repeat(counts.ravel(), axis=0).T
        values[:, members] = outputs

    if (folds < 0).any():
        record(whole, [np.flatnonzero(folds < 0)])
    used = np.unique(folds[folds >= 0])
    if not len(used):
        return values
    kept = [np.flatnonzero(folds != fold) for fold in used]
    # Each class keeps its total weight, so that the balance is the whole fit's, and ν stays feasible.
    scaled = [keeping_balance(samples.weights, labels, some) for some in kept]
    starts, members = end_to_end(kept)
    gammas = None if samples.gammas is None else samples.gammas.repeat(len(used))
    Cs = whole.Cs.repeat(len(used), axis=0)
    inner = Folds(starts, samples.rows[members], np.concatenate(scaled), labels[members], n_classes, Cs, gammas)

    converged, settings = True, replace(whole.settings, max_time=math.inf)  # they share the whole fit's deadline
    for first, solutions in train_folds(whole.data, whole.formulation, inner, settings):
        if isinstance(solutions, ValueError):
            raise solutions
        record(solutions, [np.flatnonzero(folds == fold) for fold in used[first : first + len(solutions.samples)]])
        converged &= not solutions.figures["status"].any()
        del solutions  # with many classes, it is too large to keep while the next is made
    if not (converged or whole.figures["status"].any()):
        warn_unconverged(
            "The inner fits for probability=True stopped short of tol. Raise max_iter or max_time, or scale X."
        )
    return values


def _mean_outputs(solutions: Solutions) -> Floats:
    """[fit, pair]"""
    figures: Figures = solutions.figures[0]
    return figures["mean_fit"] / (1 if solutions.margins is None else solutions.margins[0])


def _fit_sigmoids(samples: Samples, values: Floats, weights: Floats) -> Floats:
    """[A, B or standardised slope, pair]"""
    sigmoids = np.zeros((3, samples.n_outputs))
    counts = samples.counts[0].repeat(samples.counts[0])
    for batch in samples.batches():
        # Platt's targets stop short of 0 and 1, which keeps the slope finite where the classes are separated.
        smoothing = 1 / (counts[batch.members] + 2)
        own = values[batch.coef_rows, batch.members]
        targets = np.where(batch.targets > 0, 1 - smoothing, smoothing)
        sigmoids[:, batch.outputs] = fit_sigmoids(own, targets, weights[batch.members], batch.starts)
    return sigmoids


def fit_sigmoids(values: Floats, target: Floats, weights: Floats, starts: Indices) -> Floats:
    """Of greatest likelihood, for pairs laid end to end: damped Newton steps on all of them at once."""
    n_pairs = len(starts) - 1
    pair = np.arange(len(starts) - 1).repeat(np.diff(starts))
    share = weights / weights.max()
    share /= np.add.reduceat(share, starts[:-1])[pair]

    def mean(terms: Floats) -> Floats:
        return np.add.reduceat(share * terms, starts[:-1])

    def loss(slope: Floats, intercept: Floats) -> Floats:
        odds = slope[pair] * f + intercept[pair]
        return mean(np.logaddexp(0, odds) - target * odds)

    centre = mean(values)
    f = values - centre[pair]
    spread = np.sqrt(mean(f * f))
    spread[spread <= 1e-9 * np.abs(centre)] = 1  # only rounding varies
    f /= spread[pair]

    prior = mean(target).clip(1e-12, 1 - 1e-12)
    slope = np.full(n_pairs, LEAST_SLOPE)
    intercept = np.log(prior / (1 - prior))
    current = loss(slope, intercept)
    for _ in range(100):
        p = expit(slope[pair] * f + intercept[pair])
        error = p - target
        curvature = p * (1 - p)
        by_slope = mean(error * f)
        by_intercept = mean(error)
        ss = mean(curvature * f * f) + 1e-12
        sl = mean(curvature * f)
        ll = mean(curvature) + 1e-12
        # The slope's step stops at its bound, and the intercept takes the best step given that one.
        slope_step = np.maximum((sl * by_intercept - ll * by_slope) / (ss * ll - sl * sl), LEAST_SLOPE - slope)
        intercept_step = -(by_intercept + sl * slope_step) / ll
        gain = -(by_slope * slope_step + by_intercept * intercept_step)
        length = 1.0 * (gain > 1e-12)
        if not length.any():
            break
        for _ in range(40):
            trial = loss(slope + length * slope_step, intercept + length * intercept_step)
            too_far = trial > current - 1e-4 * length * gain
            if not too_far.any():
                break
            length[too_far] /= 2
        slope = slope + length * slope_step
        intercept = intercept + length * intercept_step
        current = trial
    return np.array([-slope / spread, slope * centre / spread - intercept, slope])
