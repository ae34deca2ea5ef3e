"""Trains any number of fits of one kernel model on one Data: samples → problems → solver → solutions."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fastsmo._checks.settings import Settings
from fastsmo._checks.typing import Figures, Floats
from fastsmo._engine._batch import FIGURES
from fastsmo._engine._gram import Gram
from fastsmo._kernels.data import Data
from fastsmo._model.pairs import class_pairs, pair_of_coefficient
from fastsmo._training.deadline import train_in_time
from fastsmo._training.devices import solve_anywhere
from fastsmo._training.endings import OPTIMAL, STALLED
from fastsmo._training.formulations import Formulation, NuSvc, NuSvr, closed_tube
from fastsmo._training.hard_margin import refuse_shared_points, solve_hard
from fastsmo._training.linear_kernel import LinearKernelSolver
from fastsmo._training.nu_margin import BatchSolver, MarginSearch, is_above_noise, margins_of, warn_of_changes
from fastsmo._training.problems import Problems
from fastsmo._training.rescue import estimate_intercepts, rescue, rescue_nu
from fastsmo._training.samples import Batch, Samples
from fastsmo._training.solutions import Solutions

LEAST_SHARING_FITS = 4  # fewer would share too little to make up for a call to the solver for each pair
SHARPER_TOLS = (1 / 4, 1 / 64)  # times tol, for a ν-SVR whose tube is all but closed


def train(
    data: Data,
    formulation: Formulation,
    samples: Samples,
    settings: Settings,
    Cs: Floats | float = 1.0,
    start: Floats | None = None,
) -> Solutions:
    """Each fit at each of its values of C.

    Args:
        Cs: [fit, step], or one for all. Each step starts from the one before. An infinite one must be alone.
        start: [other class, member], for the first step.
    """
    formulation.check(samples)
    Cs = Cs if isinstance(Cs, np.ndarray) else np.array([[Cs]] * len(samples), np.float64)
    if Cs[0, 0] == np.inf and formulation.has_classes:
        refuse_shared_points(data, samples)
    if settings.deadline < np.inf and len(samples) == 1:
        solutions = train_in_time(_train, data, formulation, samples, settings, Cs, start)
    else:
        solutions = _train(data, formulation, samples, settings, Cs, start)
    if isinstance(formulation, NuSvc) and solutions.nus is not None:
        warn_of_changes(solutions.nus, formulation.nu)
        solutions.nus[np.isnan(solutions.nus)] = formulation.nu
    return solutions


def _train(
    data: Data, formulation: Formulation, samples: Samples, settings: Settings, Cs: Floats, start: Floats | None
) -> Solutions:
    """On all of these samples, and with no warning. A ν-SVC's output that has no margin gets a ν of NaN."""
    hard = Cs[0, 0] == np.inf
    lone = (samples.rows, samples.counts[0]) if len(samples) == 1 else ()
    gram = data.gram(samples.gamma_of(0), *lone)

    shape = Cs.shape[1], len(samples), samples.n_outputs
    intercept = np.zeros(shape)
    figures = np.zeros(shape, FIGURES)
    work = []
    coef = np.zeros((shape[0], max(samples.n_classes - 1, 1), len(samples.rows)))
    if not samples.has_every_class:  # a class with no weight loses every vote, by its pairs' intercepts alone
        (first, second), present = class_pairs(samples.n_classes), np.sign(samples.counts)
        intercept[:] = present[:, first] - present[:, second]

    linear = LinearKernelSolver.for_data(data, formulation)
    solve = solve_anywhere if linear is None else linear.solve_batch
    by_pair = len(samples) >= LEAST_SHARING_FITS and data.shares_by_batch(samples.n_classes)
    tols = formulation.tols(settings.tol, data, samples)
    nus = np.full(shape, formulation.nu) if isinstance(formulation, NuSvc) else None
    for batch, own_settings in _batches(samples, tols, settings, by_pair):
        gammas = None if samples.gammas is None or len(samples) == 1 else samples.gammas[batch.fits]
        problems = formulation.problems(batch)
        problems.Cs = Cs.take(batch.fits, axis=0)
        problems.gammas = gammas
        # A matrix that the caller supplied is gone by the time that a report is asked for its objectives.
        problems.float64_support = not data.kernel.has_features
        if start is not None:
            problems = problems.starting_from(_first_beta(formulation, problems, start[batch.coef_rows, batch.members]))
        if hard:
            beta, solved, spent = solve_hard(data, gram, problems, samples.gamma_of(0), own_settings)
            if linear is not None:
                linear.mend(problems, beta, solved, own_settings)
        else:
            shared = _batch_gram(data, batch, problems, settings) if by_pair else None
            beta, solved, spent = solve(shared or gram, problems, own_settings, settings.team())
            del shared  # before the next is made
        if isinstance(formulation, NuSvc) and nus is not None:
            search = MarginSearch.on(data, gram, problems, samples.gamma_of(0), own_settings, solve)
            for step in range(len(beta)):
                nus[step, batch.fits, batch.outputs] = search.settle(problems, beta[step], solved[step], formulation.nu)
        if settings.tick is not None:
            settings.tick(solved.size, np.nan_to_num(solved["violation"]).max())
        net = problems.net(beta)
        intercepts = _intercepts(problems, solved)
        for step, k in _unfinished(formulation, problems, net, solved):
            own_gram = gram if gammas is None else data.gram(gammas[k])
            points = slice(*problems.starts[k : k + 2])
            answer = net[step, points], solved[step, k : k + 1]
            intercepts[step, k] = _finish(solve, own_gram, formulation, problems.single(k, step), *answer, own_settings)
        coef[:, batch.coef_rows, batch.members] = net
        intercept[:, batch.fits, batch.outputs] = intercepts
        figures[:, batch.fits, batch.outputs] = solved
        work.append(spent)

    margins = None
    if nus is not None:
        margins = _divide_by_margins(samples, coef, intercept, figures, np.isnan(nus), settings.tol)
    planes = [] if linear is None else linear.planes
    return Solutions(
        data, formulation, samples, settings, Cs, coef, intercept, figures, margins, work, tols, nus, planes
    )


def _batches(samples: Samples, tols: Floats, settings: Settings, by_pair: bool) -> Iterator[tuple[Batch, Settings]]:
    """The problems of a batch share their tol. Only fits with one output each can differ in it."""
    if len(tols) == 1 or tols.min() == tols.max():
        shared = settings if tols[0] == settings.tol else replace(settings, tol=float(tols[0]))
        yield from ((batch, shared) for batch in samples.batches(by_pair))
        return
    sizes = np.diff(samples.starts)
    for tol in np.unique(tols).tolist():
        fits = np.flatnonzero(tols == tol)
        members = np.flatnonzero((tols == tol).repeat(sizes))
        starts = np.append(0, sizes[fits].cumsum())
        targets = np.empty(0) if samples.targets is None else samples.targets[members]
        batch = Batch(fits, 0 * fits, starts, members, 0, samples.rows[members], samples.weights[members], targets)
        yield batch, replace(settings, tol=tol)


def _batch_gram(data: Data, batch: Batch, problems: Problems, settings: Settings) -> Gram | None:
    """For problems on nearly the same rows."""
    keys = np.full(data.n_rows, -1, np.int8)
    keys[batch.rows] = batch.targets < 0 if problems.sides == 1 and len(batch.targets) else 0  # class by class
    order = keys.argsort(kind="stable")[np.count_nonzero(keys < 0) :]
    fits = np.square(np.diff(batch.starts) / len(order)).sum() * math.sqrt(problems.n_steps)  # later Cs cost less
    return data.batch_gram(order, fits, problems.gammas, min(len(batch.fits), settings.threads))


def _first_beta(formulation: Formulation, problems: Problems, net: Floats) -> Floats:
    if not isinstance(formulation, NuSvc):
        return problems.split(net)
    mass = np.add.reduceat(np.abs(net), problems.starts[:-1])  # a model holds it divided by its margin
    return net * (2 * problems.totals[:, 0] / np.where(mass > 0, mass, np.inf)).repeat(np.diff(problems.starts))


def _intercepts(problems: Problems, figures: Figures) -> Floats:
    """With two groups, their intercepts lie on either side of the intercept."""
    intercepts = figures["intercept"]
    return intercepts[..., 0].copy() if problems.group is None else (intercepts[..., 0] + intercepts[..., 1]) / 2


def _unfinished(
    formulation: Formulation, problems: Problems, net: Floats, figures: Figures
) -> Iterator[tuple[int, int]]:
    """The (step, problem) of the few answers that are not yet usable models."""
    unfinished = figures["status"] != OPTIMAL
    if isinstance(formulation, NuSvr):
        unfinished |= _alphas_cancel(figures["mass"], np.add.reduceat(np.abs(net), problems.starts[:-1], axis=1))
    steps, some = unfinished.nonzero()
    return zip(steps.tolist(), some.tolist(), strict=True)


def _finish(
    solve: BatchSolver,
    gram: Gram,
    formulation: Formulation,
    problem: Problems,
    net: Floats,
    figures: Figures,
    settings: Settings,
) -> float:
    """Mend one answer in place. Returns its intercept, which is infinite for a ν-SVC that is to be a constant."""
    settings = replace(settings, callback=None, tick=None)
    if not np.isfinite(figures["mass"][0]) or figures["violation"][0] == np.inf:
        raise ValueError("The fit overflowed: its coefficients are not finite. Use feature scaling, or a smaller C.")
    if np.isnan(figures["violation"][0]):
        figures["intercept"][0, : problem.totals.shape[1]] = estimate_intercepts(gram, problem, net, settings)
    elif isinstance(formulation, NuSvr) and figures["status"][0] in (OPTIMAL, STALLED):
        problem = _settle_tube(solve, gram, problem, net, figures, settings)
    intercept = float(_intercepts(problem, figures)[0])
    if figures["status"][0] != STALLED or figures["plane"][0] or not formulation.zero_sum:
        return intercept
    return (rescue if formulation.has_cost else rescue_nu)(gram, problem, net, intercept, figures, settings)


def _settle_tube(
    solve: BatchSolver, gram: Gram, problem: Problems, net: Floats, figures: Figures, settings: Settings
) -> Problems:
    """The gate judged a ν-SVR's α and α*, but a model holds only their difference, which can be twice as far out.

    So where they cancel, that difference must pass at ε = 0, or the fit must go on until none cancel.
    It changes `net` and `figures`, and returns the problem that they then belong to.
    """
    for sharper in (*SHARPER_TOLS, None):
        if _close_tube(solve, gram, problem, net, figures, settings):
            return closed_tube(problem)
        if figures["status"][0] != OPTIMAL or sharper is None:
            break
        further = replace(settings, tol=sharper * settings.tol)
        steps = figures["steps"].copy()
        beta, (figures[:],), _ = solve(gram, problem.starting_from(problem.split(net)), further, settings.team())
        figures["steps"] += steps
        net[:] = problem.net(beta[0])
        if not _alphas_cancel(figures["mass"][0], np.abs(net).sum()):
            return problem
    if figures["status"][0] == OPTIMAL:
        figures["status"] = STALLED
    return problem


def _alphas_cancel(mass: Floats, net_mass: Floats) -> np.ndarray:
    return mass > net_mass * (1 + 1e-12)


def _close_tube(
    solve: BatchSolver, gram: Gram, problem: Problems, net: Floats, figures: Figures, settings: Settings
) -> bool:
    """Finish at ε = 0. If that takes no larger a sum of α than ν allows, it replaces `net` and `figures`."""
    closed = closed_tube(problem)
    beta, (finish,), _ = solve(gram, closed.starting_from(closed.split(net)), settings, settings.team())
    allowed = np.abs(problem.at_first_C().totals).sum() * (1 + 1e-13)
    if finish["mass"][0] > allowed or finish["status"][0] not in (OPTIMAL, figures["status"][0]):
        return False
    finish["steps"] += figures["steps"]
    net[:] = closed.net(beta[0])
    figures[:] = finish
    return True


def _divide_by_margins(
    samples: Samples, coef: Floats, intercept: Floats, figures: Figures, lost: np.ndarray, tol: float
) -> Floats:
    """Scale ν-SVC's outputs, in place, so that their margins lie at ±1. Returns the divisors.

    The outputs that are `lost` have no margin, and become constants that favour the heavier class.
    """
    first, second = class_pairs(samples.n_classes)
    solved = samples.counts[:, first] * samples.counts[:, second] > 0
    # A fit that was cut short may have a margin that is lost in rounding, or negative, and would flip the model.
    margins = np.where(solved, np.where(is_above_noise(figures), margins_of(figures), 1e-3 * tol), 1)
    if lost.any():
        weights = samples.class_weights()
        intercept[:] = np.where(lost, np.copysign(np.inf, weights[:, first] - weights[:, second]), intercept)
    # A constant keeps its coefficients, which must stay feasible, but they are made too small to count.
    constant = np.isinf(intercept)
    margins[constant] = 1e40 * (1 + figures["noise"][constant])
    for name in ("outward", "inward", "gap"):  # its intercept is nowhere near the one that was judged
        figures[name][constant] = np.inf
    factors = 1 / margins  # the gate counts on a product, which is exact for a coefficient of 1
    intercept[:] = np.where(constant, np.sign(intercept), intercept * factors)
    by_class = factors[:, :, pair_of_coefficient(samples.n_classes)].reshape(len(margins), samples.counts.size, -1)
    coef *= by_class.repeat(samples.counts.ravel(), axis=1).transpose(0, 2, 1)
    return margins
