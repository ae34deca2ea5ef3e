"""Fits one of the sweep's problems by its route. Each fit yields an Answer, which the oracle can judge."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from unittest.mock import patch

import numpy as np
import scipy.sparse as sp
import sweep_oracle as oracle
from sweep_arithmetic import Wide
from sweep_device import local_device
from sweep_problems import power

import fastsmo

N_FOLDS = 3
ROUGHLY = 1e-3  # a report's figure may be off by this share of itself


@dataclass
class Answer:
    optimal: bool
    tol: float  # what "optimal" promises
    violation: Callable[[], float]  # by the oracle
    misreport: Callable[[], str] = str  # how its report differs from the model, whatever the ending; or ""


def fits_of(problem):
    with local_device() if problem.solver.get("device") == "dask" else nullcontext():
        yield from fits_by_route(problem)


def fits_by_route(problem):
    gram = oracle.Gram(problem.X, **problem.kernel)
    if problem.model == "solve_qp":
        return fit_program(problem, gram)
    if problem.model.startswith("Linear"):
        return fit_plane(problem)
    routes = {"alpha0": fit_from_alpha, "many": fit_many, "path": fit_path, "batch": fit_batch, "shared": fit_shared}
    return routes.get(problem.route, fit_estimator)(problem, gram)


def costs_of(C, weights):
    return np.where(weights > 0, C, 0) * weights


def judge(problem, gram, coef, intercept, C, weights, nus=None):
    """`coef` is [other class, row], with LIBSVM's signs."""
    costs = costs_of(C, weights)
    if problem.model == "OneClassSVM":
        return oracle.program(gram, coef[0], intercept[0], 0, 0, costs, problem.loss["nu"] * costs.sum())
    if problem.model.endswith("SVC"):
        return oracle.classifier(gram, coef, intercept, problem.y, costs, nus)
    return oracle.regressor(gram, coef[0], intercept[0], problem.y, costs, **problem.loss)


def promised_tol(problem, report, weights):
    """The report's tol, which must follow small targets."""
    tol = problem.solver["tol"]
    y = problem.y[weights > 0]
    if problem.model.endswith("SVR") and y.any():
        spread = max(np.ptp(y) or abs(y[0]), problem.loss.get("epsilon", 0))
        tol = min(tol, 2 * tol * spread + 1e-13 * abs(y).max())
    assert report.tol <= tol, f"the report's tol is {report.tol:g}"
    return report.tol


def outside(name, figure, limits):
    """Says so, if a report's figure is not within these limits."""
    low, high = limits[0] - ROUGHLY * abs(figure), limits[1] + ROUGHLY * abs(figure)
    return "" if low <= figure <= high else f"{name} is {figure:.6g}, not in [{limits[0]:.6g}, {limits[1]:.6g}]"


def parts_of(report):
    return list(report.pairs.values()) or [report]


def kernel_misreport(problem, gram, report, coef, intercept, C, weights, nus):
    """No report may understate its violation, and one with a finite C must give its model's objectives."""
    costs = costs_of(C, weights)
    parts = parts_of(report)
    # An answer that owns to missing its equality has no violation by the oracle's measure.
    betas = [beta for beta, _ in oracle.pairs_of(coef, problem.y, costs)] if report.pairs else [coef]
    balanced = (
        one.stationarity <= oracle.BALANCE * abs(beta).sum() / 2 for one, beta in zip(parts, betas, strict=True)
    )
    if not report.ok and all(balanced):
        stated = max(max(one.violation, one.primal_feasibility, one.complementary_slackness) for one in parts)
        held = isinstance(gram, oracle.HeldPlanes)
        terms = [(beta, b) for beta, _, b in gram.planes] if held else [(abs(beta), 0.0) for beta in coef]
        noise = max(sum(gram.outputs(*one, oracle.FLOAT64)[1:]) for one in terms)
        noise += oracle.FLOAT64 * abs(problem.y).max()
        noise *= 1 if nus is None else costs.sum() / abs(coef).max()
        found = judge(problem, gram, coef, intercept, C, weights, nus)
        if wrong := outside("the violation", stated + report.tol + noise, (found / 2, np.inf)):
            return wrong
    if problem.model not in ("SVC", "SVR") or np.isinf(C):
        return ""
    terms = [(coef[0], problem.y)] if problem.model == "SVR" else oracle.pairs_of(coef, problem.y, costs)
    for one, (beta, y), b in zip(parts, terms, intercept, strict=True):
        own = costs if problem.model == "SVR" else costs * abs(y)
        primal, dual = oracle.kernel_objectives(gram, beta, b, y, own, problem.loss.get("epsilon"))
        if wrong := outside("the primal", one.primal_objective, primal) or outside(
            "the dual", one.dual_objective, dual
        ):
            return wrong
    return ""


def with_held_planes(problem, gram, model, coef, intercept, C, weights):
    """The Gram, or what stands for it if the model holds its own w."""
    if model.held_w is None:
        return gram
    pairs = (
        oracle.pairs_of(coef, problem.y, costs_of(C, weights)) if problem.model.endswith("SVC") else [(coef[0], None)]
    )
    w = model.w.toarray() if sp.issparse(model.w) else model.w
    return oracle.HeldPlanes(problem.X, [beta for beta, _ in pairs], w, intercept)


def kernel_answer(problem, gram, optimal, report, model, coef, intercept, C, weights, nus=None):
    """`model` is the library's own, for the w that it may hold."""
    tol = promised_tol(problem, report, weights)
    margins = 1.0
    if nus is not None:  # its decision values are good to a tenth of its margin, at the ν asked for or a larger one
        assert nus.min() >= problem.loss["nu"], "nu was lowered"
        margins = oracle.margins(coef, problem.y, weights, nus)
        tol = min(tol, 0.1 * margins.max())
    gram, answer = (
        with_held_planes(problem, gram, model, coef, intercept, C, weights),
        (coef, intercept, C, weights, nus),
    )

    def violation():
        mismatches = margins * np.array(gram.mismatches()) if isinstance(gram, oracle.HeldPlanes) else []
        return max([judge(problem, gram, *answer), *mismatches])

    return Answer(optimal, tol, violation, partial(kernel_misreport, problem, gram, report, *answer))


def by_row(problem, support, coef):
    spread = np.zeros((coef.shape[0], len(problem.X)))
    spread[:, support] = coef.toarray() if sp.issparse(coef) else coef
    return spread


def verdict(*signs):
    """Every way in which a fit says that it is optimal must agree."""
    assert len(set(map(bool, signs))) == 1, f"the statuses disagree: {signs}"
    return bool(signs[0])


def fit_estimator(problem, gram):
    """A warm start follows a fit with a very different C, or with other weights."""
    X = problem.stored()
    has_cost = problem.model not in ("NuSVC", "OneClassSVM")
    model = getattr(fastsmo, problem.model)(**problem.kernel, **problem.loss, **problem.solver, n_jobs=1)
    steps = [(problem.C, problem.weights)]
    if problem.route == "warm":
        steps.insert(0, (power(problem.random, -4, 12), problem.weights) if has_cost else (1.0, 3 * problem.weights))
    for C, weights in steps:
        model.set_params(warm_start=True, **{"C": C} if has_cost else {}).fit(X, problem.y, weights)
        sign = -1 if len(getattr(model, "classes_", ())) == 2 else 1
        coef = sign * by_row(problem, model.support_, model.dual_coef_)
        intercept = sign * model.intercept_
        assert np.isfinite(coef).all() and np.isfinite(intercept).all(), "the model is not finite"
        optimal = verdict(model.fit_status_ == 0, model.kkt_.ok)
        nus = getattr(model, "nu_", None)
        yield kernel_answer(problem, gram, optimal, model.kkt_, model._model, coef, intercept, C, weights, nus)


def fit_shared(problem, gram):
    """In a scope, from a table that was begun on other rows, and so has their centre. Any rows are worth keeping."""
    from fastsmo._kernels import data

    with (
        patch.object(data, "LEAST_STORED_ROWS", 1),
        patch.object(data.FeatureData, "_is_costly", True),
        patch("fastsmo._kernels.store._repays", return_value=True),
        fastsmo.sharing(),
    ):
        if problem.kernel["kernel"] != "precomputed":
            for _ in range(2):
                rows = problem.stored()[np.arange(len(problem.X))[::-1][: 2 * len(problem.X) // 3 + 1]]
                fastsmo.SVR(**problem.kernel, epsilon=1, n_jobs=1).fit(rows, np.zeros(rows.shape[0]))
        return list(fit_estimator(problem, gram))


def wild_start(problem):
    return problem.random.random(len(problem.X)) * power(problem.random, -3, 15)


def of_solve(problem, gram, fit, C, weights):
    coef = (fit.alpha * (1 - 2 * problem.y))[None]
    return kernel_answer(
        problem, gram, verdict(fit.converged, fit.kkt.ok), fit.kkt, fit._model, coef, [-fit.b], C, weights
    )


def fit_from_alpha(problem, gram):
    keywords = problem.kernel | problem.solver | {"sample_weight": problem.weights, "alpha0": wild_start(problem)}
    fit = fastsmo.solve(problem.stored(), problem.y, C=problem.C, n_jobs=1, **keywords)
    yield of_solve(problem, gram, fit, problem.C, problem.weights)


def fold_weights(problem):
    """Each fold leaves out some rows, but not the heaviest of a class."""
    folds = problem.random.integers(0, 2 * N_FOLDS, len(problem.X))
    for label in range(3):
        folds[(problem.weights * (problem.y == label)).argmax()] = N_FOLDS
    folds[problem.weights.argmax()] = N_FOLDS
    return [problem.weights * (folds != fold) for fold in range(N_FOLDS)]


def fit_many(problem, gram):
    weights = fold_weights(problem)
    Cs = problem.C * 10 ** problem.random.uniform(-3, 0, N_FOLDS)
    keywords = problem.kernel | problem.solver | {"sample_weight": weights}
    fits = fastsmo.solve_many(problem.stored(), problem.y, C=Cs, n_jobs=1, **keywords)
    for fit, C, own in zip(fits, Cs, weights, strict=True):
        yield of_solve(problem, gram, fit, C, own)


def fit_path(problem, gram):
    """Folds, each along a path of C, on one shared Gram matrix. A search publishes no coefficients, so go under it."""
    from fastsmo._checks.settings import make_settings
    from fastsmo._kernels.data import prepare
    from fastsmo._kernels.kernels import as_samples, resolve_kernel
    from fastsmo._training import formulations
    from fastsmo._training.folds import Folds, expect_folds, train_folds

    kinds = {"SVC": "CSvc", "NuSVC": "NuSvc", "SVR": "EpsilonSvr", "NuSVR": "NuSvr", "OneClassSVM": "OneClass"}
    formulation = getattr(formulations, kinds[problem.model])(**problem.loss)
    settings = make_settings(**problem.solver, max_iter=None, max_time=None, n_jobs=1)
    X = as_samples(problem.stored(), problem.kernel["kernel"])
    n = len(problem.X)
    weights = fold_weights(problem)
    Cs = problem.C * np.sort(10 ** np.r_[0, problem.random.uniform(-12, 0, 2 * formulation.has_cost)])
    # The last fold has a gamma of its own, so a kept table must hold overlaps and not kernel values.
    gammas = problem.kernel["gamma"] * np.array([1, 1, problem.random.choice([1, 0.3])])
    grams = [gram, gram, oracle.Gram(problem.X, **problem.kernel | {"gamma": gammas[-1]})]
    folds = Folds(
        n * np.arange(N_FOLDS + 1),
        np.tile(np.arange(n), N_FOLDS),
        np.concatenate(weights),
        np.tile(problem.y, N_FOLDS) if formulation.zero_sum else None,
        problem.y.max() + 1 if formulation.has_classes else None,
        np.tile(Cs, (N_FOLDS, 1)),
        None if problem.kernel["kernel"] == "precomputed" else gammas,
    )
    with prepare(X, resolve_kernel(X, **problem.kernel), settings, zero_sum=formulation.zero_sum) as data:
        expect_folds(data, folds, repeats=3)
        runs = list(train_folds(data, formulation, folds, settings))
    for first, solutions in runs:
        if isinstance(solutions, ValueError):
            raise solutions
        for fit, step in np.ndindex(solutions.Cs.shape):
            trained = solutions.trained(fit, step)
            fold = first + fit
            answer = by_row(problem, trained.model.support, trained.model.coef), trained.model.intercept
            report = trained.report(np.arange(folds.n_classes or 0))
            yield kernel_answer(
                problem, grams[fold], report.ok, report, trained.model, *answer, Cs[step], weights[fold], trained.nus
            )


def fit_batch(problem, gram):
    """The same with no table of all the rows: each pair of classes has shared columns, or now and then a table."""
    from fastsmo._kernels import data
    from fastsmo._training import training

    limits = {"FITS_FOR_TABLE": np.inf, "FITS_FOR_COLUMNS": 0, "LEAST_SHARING_CLASS": 0}
    with (
        patch.multiple(data, **limits, FITS_FOR_PAIR_TABLE=np.inf if problem.random.random() < 0.8 else 0),
        patch.object(data, "repays_sharing", return_value=True),
        patch.object(data.FeatureData, "_is_costly", True),
        patch.object(training, "LEAST_SHARING_FITS", 2),
    ):
        return list(fit_path(problem, gram))


def fit_program(problem, gram):
    """Any linear term, bounds on either side of zero, and an equality that a point between the bounds meets."""
    random = problem.random
    signs = 2.0 * problem.y - 1
    n = len(problem.X)
    p = -np.ones(n) if random.random() < 0.5 else random.normal(size=n)
    upper = costs_of(problem.C, problem.weights)
    lower = -upper * random.random() if random.random() < 0.3 else np.zeros(n)
    delta = float(signs @ (np.minimum(upper, 1e3) * random.random(n))) if random.random() < 0.4 else 0.0
    Q = problem.stored()
    start = wild_start(problem) if problem.route == "alpha0" else None
    flips = np.outer(signs, signs).astype(Q.dtype)
    Q = Q.multiply(flips).tocsr() if sp.issparse(Q) else Q * flips
    given = (lambda rows: Q[rows]) if problem.layout == "dense" and random.random() < 0.3 else Q
    found = fastsmo.solve_qp(given, p, signs, lower, upper, delta=delta, alpha0=start, n_jobs=1, **problem.solver)
    bounds = np.where(signs > 0, lower, -upper), np.where(signs > 0, upper, -lower)
    violation = partial(oracle.program, gram, found.alpha * signs, found.b, -p * signs, *bounds, delta)
    yield Answer(found.converged, problem.solver["tol"], violation)


def fit_plane(problem):
    """These models publish w and b alone, so the duals come from what they keep for a warm start."""
    keywords = problem.loss | problem.solver | {"max_iter": None, "warm_start": True, "n_jobs": 1}
    model = getattr(fastsmo, problem.model)(**keywords)
    used = problem.weights > 0
    for C in [2.0 ** problem.random.integers(-10, 40)] * (problem.route == "warm") + [problem.C]:
        model.set_params(C=C).fit(problem.stored(), problem.y, problem.weights)
        coefs = np.atleast_2d(model.coef_)
        intercepts = np.broadcast_to(model.intercept_, len(coefs))
        costs = C * problem.weights[used]
        optimal, tol = (
            verdict(model.fit_status_ == 0, model.kkt_.ok),
            promised_tol(problem, model.kkt_, problem.weights),
        )
        if "multi_class" in problem.loss and len(coefs) > 2:
            joint = problem.X[used], coefs, intercepts, problem.y[used], costs, scaling_of(problem)
            yield Answer(
                optimal,
                tol,
                partial(oracle.joint, *joint, C * model._duals),
                partial(joint_misreport, model.kkt_, *joint),
            )
            continue
        # For two classes, Crammer and Singer's objective is half of the hinge's at twice the cost.
        factor = 2 if "multi_class" in problem.loss else 1
        planes = problem, used, factor * costs, coefs, intercepts
        violation = partial(judge_planes, *planes, factor * C * model._duals)
        yield Answer(optimal, tol, violation, partial(planes_misreport, *planes, model.kkt_, factor))


def plane_targets(problem, used, n_planes):
    """Each plane's targets, which for a classifier are signs."""
    y = problem.y[used]
    if problem.model == "LinearSVR":
        return [y]
    return [np.where(y == label, 1.0, -1.0) for label in (range(n_planes) if n_planes > 1 else [1])]


def scaling_of(problem):
    return problem.loss["fit_intercept"] * problem.loss["intercept_scaling"]


def judge_planes(problem, used, costs, coefs, intercepts, betas):
    squared = "squared" in problem.loss["loss"]
    worst = -np.inf
    reach, ridge = (np.inf, Wide(0.5) / Wide(costs)) if squared else (costs, 0)
    for *answer, y in zip(betas, coefs, intercepts, plane_targets(problem, used, len(coefs)), strict=True):
        bounds = (-reach, reach)
        if problem.model == "LinearSVC":
            bounds = np.where(y < 0, -reach, 0), np.where(y > 0, reach, 0)
        rest = ridge, problem.loss.get("epsilon", 0), scaling_of(problem)
        l1 = "penalty" in problem.loss
        worst = max(worst, oracle.plane(problem.X[used], *answer, y, *bounds, *rest, l1))
    return worst


def planes_misreport(problem, used, costs, coefs, intercepts, report, factor):
    power = 1 + ("squared" in problem.loss["loss"])
    l1 = "penalty" in problem.loss
    terms = costs, power, problem.loss.get("epsilon"), scaling_of(problem), l1
    targets = plane_targets(problem, used, len(coefs))
    for one, coef, b, y in zip(parts_of(report), coefs, intercepts, targets, strict=True):
        primal = oracle.plane_objective(problem.X[used], coef, b, y, *terms) / factor
        of_zeros = oracle.plane_objective(problem.X[used], 0 * coef, 0, y, *terms)[1] / factor
        if wrong := objectives_misreport(one, primal, of_zeros):
            return wrong
    return ""


def joint_misreport(report, X, coefs, intercepts, labels, costs, scaling):
    return objectives_misreport(
        report, oracle.joint_objective(X, coefs, intercepts, labels, costs, scaling), costs.sum()
    )


def objectives_misreport(report, primal, of_zeros):
    """The primal objective is that of coef_ and intercept_. It is over the dual, and no worse than all zeros."""
    return (
        outside("the primal", report.primal_objective, primal)
        or outside("the dual", report.dual_objective, (-np.inf, primal[1]))
        or ("" if report.ok else outside("the primal, against all zeros,", primal[0], (0, of_zeros)))
    )
