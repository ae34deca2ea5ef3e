"""Trains each kind of model: distinct points → problems → solver → model and certificate."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from fastsmo._checks.settings import Settings
from fastsmo._checks.typing import Figures, Floats, Indices
from fastsmo._engine._batch import FIGURES, solve_batch
from fastsmo._engine._runtime import Team
from fastsmo._kernels.data import Data
from fastsmo._model.model import Model
from fastsmo._model.pairs import PairBatch, class_pairs, pair_batches
from fastsmo._training import problems as _problems
from fastsmo._training.endings import OPTIMAL, STALLED, warn
from fastsmo._training.hard_margin import refuse_shared_points, solve_hard
from fastsmo._training.problems import Problems
from fastsmo._training.report import Columns, KKTReport, conditions_of, objectives_of

VAGUE_DECISIONS = 0.1  # ν-SVC warns when tol, divided by its margin, passes this


@dataclass
class Trained:
    """A model, and the solver's account of each of its outputs."""

    model: Model
    figures: Figures
    settings: Settings
    hard_margin: bool = False
    margins: Floats | float = 1.0  # what ν-SVC's solutions were divided by

    def report(self, classes: np.ndarray | None = None) -> KKTReport:
        model, figures, margins, threads = self.model, self.figures, self.margins, self.settings.threads
        least_margin = 1 - figures["outward"] if self.hard_margin else None

        def objectives() -> Columns:
            quadratic = figures["quadratic"]
            if np.isnan(quadratic).any():  # the certificate had no need of every support vector's sum
                quadratic = model.self_products(Team(threads)) * margins**2
            return objectives_of(figures, quadratic, least_margin)

        conditions = conditions_of(figures, self.settings.tol)
        conditions["ok"] &= (figures["status"] == OPTIMAL) | (figures["noise"] <= self.settings.tol)
        return KKTReport(self.settings.tol, conditions, objectives, classes)


def _solve(data: Data, problems: Problems, C: float, settings: Settings) -> tuple[Floats, Floats, Figures]:
    if data.kernel.name == "precomputed":  # no later pass over K is possible
        settings = replace(settings, exact_sums=True)
    if math.isinf(C):
        beta, sums, figures = solve_hard(data, problems, settings)
    else:
        beta, sums, figures = solve_batch(data.gram, problems, settings, settings.team())
    if not np.isfinite(figures["violation"] + figures["mass"]).all():
        raise ValueError("The fit overflowed: its coefficients are not finite. Use feature scaling, or a smaller C.")
    if settings.tick is not None:
        settings.tick(len(figures), figures["violation"].max())
    return beta, sums, figures


def _model(data: Data, support: Indices, counts: Any, coef: Floats, intercept: Floats) -> Model:
    n_features = data.n_rows if data.kernel.name == "precomputed" else data.X.shape[1]
    return Model(data.kernel, support, data.vectors(support), np.asarray(counts), coef, intercept, n_features)


def _intercepts(problems: Problems, figures: Figures) -> Floats:
    """With two groups, their levels lie on either side of the intercept."""
    levels = figures["level"]
    return levels[:, 0].copy() if problems.group is None else (levels[:, 0] + levels[:, 1]) / 2


class Classifier:
    """One-against-one training on fixed labels and weights. A row of weight zero plays no part.

    A `start` is a table like Model.coef, with a column for every row of the data. With
    settings.exact_sums, each fit_c starts from the one before, scaled to the new C at no kernel cost.
    """

    def __init__(self, data: Data, labels: Indices, n_classes: int, weights: Floats, settings: Settings) -> None:
        self.data, self.labels, self.n_classes, self.settings = data, labels, n_classes, settings
        self.points = data.distinct(labels, weights, settings.team())
        self.point_labels = labels[self.points.rows]
        self.class_weights = np.bincount(self.point_labels, self.points.weight, n_classes)
        if np.count_nonzero(self.class_weights) < 2:
            raise ValueError(
                "Invalid input - all samples with positive weights belong to the same class. "
                "Only one class has any weight, and a fit needs two classes."
            )
        if n_classes > 2 and sp.issparse(data.X) and data.kernel.name != "precomputed":
            by_class = self.points.rows[self.point_labels.argsort(kind="stable")]
            ends = np.bincount(self.point_labels).cumsum()
            data.gram.expect_blocks(by_class, ends, settings.cache_size * 2**20 / 2, settings.team())
        self._previous: dict[int, tuple[float, Floats, Floats]] = {}  # by a batch's first pair: C, β, Kβ

    def fit_c(self, C: float, start: Floats | None = None) -> Trained:
        if math.isinf(C):
            refuse_shared_points(self.data, self.points, self.settings.team())
        coef, intercept, figures = self._blank()
        start = None if start is None else self.points.gather(start)
        cost = C * self.points.weight
        for batch in pair_batches(self.point_labels, self.n_classes):
            problems = _problems.classification(batch.starts, self._rows(batch), batch.signs, cost[batch.points])
            if start is not None:
                problems = problems.starting_from(start[batch.coef_rows, batch.points])
            elif batch.pairs[0] in self._previous and math.isfinite(C):
                old_C, beta, sums = self._previous[batch.pairs[0]]
                problems = replace(problems.starting_from(beta * (C / old_C)), sums=sums * (C / old_C))
            beta, sums, solved = _solve(self.data, problems, C, self.settings)
            if self.settings.exact_sums and math.isfinite(C):
                self._previous[batch.pairs[0]] = C, beta, sums
            coef[batch.coef_rows, batch.points] = beta
            intercept[batch.pairs], figures[batch.pairs] = _intercepts(problems, solved), solved
        return Trained(self._assemble(coef, intercept, C), figures, self.settings, hard_margin=math.isinf(C))

    def fit_nu(self, nu: float, start: Floats | None = None) -> Trained:
        present = self.class_weights[self.class_weights > 0]
        largest_nu = 2 * present.min() / (present.min() + present.max())
        if nu > largest_nu * (1 + 1e-14):
            shown = float(f"{largest_nu:.6g}")
            shown = shown if shown <= largest_nu else float(f"{largest_nu * (1 - 5e-6):.6g}")
            raise ValueError(f"specified nu is infeasible: with these classes, the largest feasible nu is {shown}.")
        coef, intercept, figures = self._blank()
        start = None if start is None else self.points.gather(start)
        margins = np.ones(len(intercept))
        for batch in pair_batches(self.point_labels, self.n_classes):
            weight = self.points.weight[batch.points]
            problems = _problems.nu_classification(batch.starts, self._rows(batch), batch.signs, weight, nu)
            if start is not None:
                beta = start[batch.coef_rows, batch.points]
                mass = np.add.reduceat(np.abs(beta), batch.starts[:-1])
                scale = 2 * problems.totals[:, 0] / np.where(mass > 0, mass, np.inf)
                problems = problems.starting_from(beta * scale.repeat(np.diff(batch.starts)))
            coef[batch.coef_rows, batch.points], _, solved = _solve(self.data, problems, 1, self.settings)
            intercept[batch.pairs], figures[batch.pairs] = _intercepts(problems, solved), solved
            margins[batch.pairs] = self._nu_margins(solved)
        model = self._assemble(coef, intercept, 1)
        return Trained(model.divided_by(margins), figures, self.settings, margins=margins)

    def _nu_margins(self, figures: Figures) -> Floats:
        margins = (figures["level"][:, 1] - figures["level"][:, 0]) / 2
        if (VAGUE_DECISIONS * margins < self.settings.tol).any():
            warn(
                f"NuSVC's margin ({max(margins.min(), 0):.2g}) is too small for tol={self.settings.tol:g}, so its "
                "decision values are unreliable and may depend on the order of the rows. Raise nu, or lower tol."
            )
        # Dividing by a margin that is lost in rounding, or negative, would blow the model up or flip it.
        return np.where(margins > 1e3 * figures["noise"] + 1e-100, margins, 1e-3 * self.settings.tol)

    def _rows(self, batch: PairBatch) -> Indices:
        return self.points.rows[batch.points]

    def _blank(self) -> tuple[Floats, Floats, Figures]:
        """Tables to fill in. A class with no weight loses every vote, by its pairs' intercepts alone."""
        first, second = class_pairs(self.n_classes)
        present = np.sign(self.class_weights)
        coef = np.zeros((self.n_classes - 1, len(self.points.rows)))
        return coef, present[first] - present[second], np.zeros(len(first), FIGURES)

    def _assemble(self, coef: Floats, intercept: Floats, C: float) -> Model:
        support, coef = self.points.spread(coef, C)
        labels = self.labels[support]
        order = labels.argsort(kind="stable")
        counts = np.bincount(labels, minlength=self.n_classes)
        return _model(self.data, support[order], counts, coef.take(order, axis=1), intercept)


def train_regressor(
    data: Data,
    y: Floats,
    weights: Floats,
    settings: Settings,
    *,
    C: float,
    epsilon: float = 0.0,
    nu: float | None = None,
    start: Floats | None = None,
) -> Trained:
    """ε-SVR, or ν-SVR if `nu` is given."""
    points = data.distinct(y, weights, settings.team())
    if nu is None:
        problems = _problems.regression(points.rows, y[points.rows], C * points.weight, epsilon)
    else:
        problems = _problems.nu_regression(points.rows, y[points.rows], C * points.weight, nu)
    if start is not None:
        problems = problems.starting_from(_problems.split_pull(points.gather(start)[0]))
    beta, _, figures = _solve(data, problems, C, settings)
    up, down = beta.reshape(2, -1)
    if nu is not None and ((up > 0) & (down < 0)).any() and figures["status"][0] in (OPTIMAL, STALLED):
        # Pulls that cancel mean that the tube has closed. Their difference has lost digits: finish at ε = 0.
        closed = _problems.regression(points.rows, y[points.rows], C * points.weight, 0)
        beta, _, finish = _solve(data, closed.starting_from(_problems.split_pull(up + down)), C, settings)
        if finish["mass"][0] <= figures["mass"][0] and finish["status"][0] in (OPTIMAL, figures["status"][0]):
            finish["steps"] += figures["steps"]
            problems, figures, (up, down) = closed, finish, beta.reshape(2, -1)
    support, coef = points.spread((up + down)[None], C)
    return Trained(_model(data, support, [len(support)], coef, _intercepts(problems, figures)), figures, settings)


def train_one_class(
    data: Data, weights: Floats, settings: Settings, *, nu: float, start: Floats | None = None
) -> Trained:
    points = data.distinct(np.zeros(data.n_rows), weights, settings.team())
    problems = _problems.one_class(points.rows, points.weight, nu)
    if start is not None:
        problems = problems.starting_from(points.gather(start)[0])
    beta, _, figures = _solve(data, problems, 1, settings)
    support, coef = points.spread(beta[None], 1)
    return Trained(_model(data, support, [len(support)], coef, _intercepts(problems, figures)), figures, settings)
