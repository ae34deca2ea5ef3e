"""Usable models from fits that ran out of time, or that float64's rounding defeated."""

import math
from dataclasses import replace

import numpy as np

from fastsmo._checks.settings import Settings
from fastsmo._checks.typing import Figures, Floats, Indices
from fastsmo._engine._batch import solve_batch
from fastsmo._engine._gram import Gram, centring_shift, multiply
from fastsmo._training.endings import STALLED
from fastsmo._training.formulations import closed_tube
from fastsmo._training.problems import Problems, best_intercept

SAMPLED_POINTS = 256  # for an intercept, when there is no time for every sum
NOISE_MARGIN = 4  # a prediction's rounding may be this many times the usual noise
WORTH_ANOTHER_FIT = 1e-3  # of a constant's loss: rounding that adds this much spoils the model
TOLERABLE_NOISE = 1e-6  # of the targets' range
MANY_FREE, BOUND_WITH_MANY_FREE = 512, 1e4  # with so many free variables, a larger C × max K would converge too slowly


def _sums(
    gram: Gram, problem: Problems, net: Floats, settings: Settings, points: Indices | slice = slice(None)
) -> Floats:
    ids = problem.rows[net != 0]
    weights = net[net != 0]
    team = settings.team()
    return multiply(gram, problem.rows[points], ids, weights, team)[0] + centring_shift(gram, ids, weights, team)


def _output_noise(figures: Figures) -> float:
    return float(figures["noise"] + figures["shift_noise"])


def estimate_intercepts(gram: Gram, problem: Problems, net: Floats, settings: Settings) -> list[float]:
    """Each group's b, from a sample of its points."""
    intercepts = []
    n_points = len(problem.rows)
    for group, total in enumerate(problem.totals[0]):
        own = np.arange(len(problem.target)) if problem.group is None else np.flatnonzero(problem.group == group)
        some = own[:: len(own) // SAMPLED_POINTS + 1]
        F = problem.target[some] - _sums(gram, problem, net, settings, some % n_points)
        share = (problem.upper - problem.lower)[some].sum() / (problem.upper - problem.lower)[own].sum()
        intercepts.append(best_intercept(F, problem.lower[some], problem.upper[some], share * total))
    return intercepts


def rescue(gram: Gram, problem: Problems, net: Floats, intercept: float, figures: Figures, settings: Settings) -> float:
    """If a stalled fit is no better than the best constant, or its noise spoils it, find a better model.

    The candidates are that constant, and the answer for a C that is small enough for float64, which is feasible
    at the true C too. One that wins replaces `net` and `figures`. Returns the intercept.
    """
    plain = closed_tube(problem)

    def loss(net: Floats, intercept: float, noise: float) -> float:
        excess = plain.target - np.tile(_sums(gram, plain, net, settings), plain.sides) - intercept
        error = NOISE_MARGIN * (noise + np.finfo(float).eps * abs(intercept))
        return float(np.maximum(plain.upper * (excess + error), plain.lower * (excess - error)).clip(0).sum())

    noise = _output_noise(figures[0])
    constant = best_intercept(plain.target, plain.lower, plain.upper)
    candidates = [(loss(net, intercept, noise), net, intercept), (loss(0 * net, constant, 0), 0 * net, constant)]
    widths = plain.upper - plain.lower
    if candidates[0][0] < candidates[1][0] and noise * widths.sum() < WORTH_ANOTHER_FIT * candidates[1][0]:
        return intercept

    assert problem.Cs is not None
    tolerable = TOLERABLE_NOISE * np.ptp(plain.target)
    C = tolerable / (np.finfo(float).eps * gram.largest**2 * math.hypot(*widths) + 1e-300)
    C *= figures["noise"][0] / noise if noise else 1  # the model's rows are not centred
    beta, (lower, upper) = plain.split(net), plain.bounds()
    if np.count_nonzero((lower < beta) & (beta < upper)) >= MANY_FREE:
        C = min(C, BOUND_WITH_MANY_FREE / (gram.largest**2 * widths.mean()))
    if 0 < C < problem.Cs[0, 0]:
        (beta,), ((softer,),), _ = solve_batch(gram, replace(problem, Cs=np.array([[C]])), settings, settings.team())
        softer_intercept = float(softer["intercept"][: problem.totals.shape[1]].mean())
        if math.isfinite(softer_intercept + softer["mass"]):
            softer_net = problem.net(beta)
            candidates.append((loss(softer_net, softer_intercept, _output_noise(softer)), softer_net, softer_intercept))

    _, best, intercept = min(candidates, key=lambda candidate: np.nan_to_num(candidate[0], nan=np.inf))
    if best is not net:
        claim, unhurried = (
            plain.claiming(plain.split(best), np.array([intercept]), 0),
            replace(settings, last_call=math.inf),
        )
        (judged,) = solve_batch(gram, claim, unhurried, settings.team())[1]
        judged["status"], judged["steps"], judged["noise"] = STALLED, figures["steps"], figures["noise"]
        net[:] = best
        figures[:] = judged
    return intercept


def rescue_nu(
    gram: Gram, problem: Problems, net: Floats, intercept: float, figures: Figures, settings: Settings
) -> float:
    """A stalled ν-SVC's intercept: infinite, if always answering with one class would make fewer errors."""
    reach = problem.upper + problem.lower
    wrong = np.sign(reach) * (_sums(gram, problem, net, settings) + intercept) <= NOISE_MARGIN * _output_noise(
        figures[0]
    )
    first, second = problem.upper.sum(), -problem.lower.sum()
    return intercept if np.abs(reach)[wrong].sum() <= min(first, second) else math.copysign(math.inf, first - second)
