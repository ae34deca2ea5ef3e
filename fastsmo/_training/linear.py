"""LinearSVC's and LinearSVR's problems. The intercept is one more penalised weight, so the dual has no equality."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from fastsmo._checks.settings import Settings
from fastsmo._checks.typing import Figures, Floats, Indices, Matrix
from fastsmo._engine._batch import FIGURES, solve_batch
from fastsmo._engine._classes import start_classes
from fastsmo._engine._linear import LinearGram, linear_weights
from fastsmo._kernels.data import FeatureData
from fastsmo._kernels.kernels import Linear
from fastsmo._model.planes import FEW_OUTPUTS, in_product_order
from fastsmo._training.endings import STALLED
from fastsmo._training.planes import Plane
from fastsmo._training.primal import PrimalSolver
from fastsmo._training.problems import Problems
from fastsmo._training.report import KKTReport, conditions_of, objectives_of
from fastsmo._training.samples import POINTS_PER_BATCH
from fastsmo._training.tolerances import regression_tol

NEWTON_FEATURES = 100
NEGLIGIBLE = 1e-3  # of tol: what forming w may add to an output's error
MOST_DENSE_WEIGHTS = 1 << 28  # past this, weights that are mostly zero are held as a sparse matrix
OBJECTIVE_ERROR = 5e-4  # the most that a report's primal objective may be off, as a share of it


@dataclass(frozen=True)
class Objective:
    """½‖w‖² + ½(b / scaling)² + C Σ cost × loss, for each output."""

    rows: Indices  # those of positive weight
    targets: np.ndarray  # by row: a number, or the index of a class
    weights: Floats
    class_weights: Floats | None  # None for a regression
    squared: bool
    epsilon: float
    scaling: float  # 0 for no intercept

    @staticmethod
    def on(rows: Indices, targets: np.ndarray, weights: Floats, *rest: object) -> "Objective":
        kept = slice(None) if weights.all() else weights > 0
        return Objective(rows[kept], targets[kept], weights[kept], *rest)  # type: ignore[arg-type]

    @property
    def n_outputs(self) -> int:
        return 1 if self.class_weights is None or len(self.class_weights) == 2 else len(self.class_weights)

    def tol(self, tol: float) -> float:
        """The violation to aim at."""
        return regression_tol(tol, self.targets, self.weights, self.epsilon) if self.class_weights is None else tol

    def terms(self, output: int) -> tuple[Floats, Floats]:
        """Each row's target and cost. As in LIBLINEAR, a class's weight does not count while it is among the rest."""
        if self.class_weights is None:
            return self.targets, self.weights
        two = len(self.class_weights) == 2
        own = self.targets == (1 if two else output)
        factors = self.class_weights[self.targets] if two else np.where(own, self.class_weights[output], 1)
        return 2.0 * own - 1, self.weights * factors

    def shortfalls(self, targets: Floats, outputs: Floats) -> Floats:
        """How far each row is on the wrong side of its margin, or outside its tube. Negative if it is clear."""
        return np.abs(targets - outputs) - self.epsilon if self.class_weights is None else 1 - targets * outputs

    def losses(self, targets: Floats, outputs: Floats) -> Floats:
        """Before any squaring."""
        return np.maximum(self.shortfalls(targets, outputs), 0)

    def problems(self, outputs: range) -> Problems:
        """At C = 1."""
        targets, costs = map(np.concatenate, zip(*map(self.terms, outputs), strict=True))
        starts = len(self.rows) * np.arange(len(outputs) + 1)
        rows = np.tile(self.rows, len(outputs))
        ridge = 0.5 / np.where(costs > 0, costs, 1) if self.squared else None
        reach = np.where(costs > 0, np.inf, 0) if self.squared else costs
        lower, upper = -reach, reach
        if self.class_weights is not None:
            lower, upper = np.where(targets < 0, lower, 0), np.where(targets > 0, upper, 0)
        one_sided = Problems(starts, rows, targets, lower, upper, np.zeros((len(outputs), 1)), None, False, ridge)
        if not self.epsilon:
            return one_sided
        sided = one_sided.sided
        zeros = np.zeros(len(rows))
        target = sided(targets - self.epsilon, targets + self.epsilon)
        return replace(one_sided, target=target, lower=sided(zeros, lower), upper=sided(upper, zeros))

    def implied_duals(self, outputs: Floats) -> Floats:
        """[output, row]: the β / C that these outputs would have if they were optimal, with none on a margin."""
        duals = np.empty(outputs.shape)
        for k, fitted in enumerate(outputs):
            targets, costs = self.terms(k)
            losses = self.losses(targets, fitted)
            duals[k] = np.sign(targets - fitted) * costs * (2 * losses if self.squared else losses > 0)
        return duals


class Planes(NamedTuple):
    """The answers at one C."""

    coef: Matrix  # [output, feature]
    intercept: Floats
    figures: Figures
    duals: Floats | None  # [output, row of the Objective]: β / C
    tol: float  # that it aimed at

    def report(self, classes: np.ndarray | None) -> KKTReport:
        figures = self.figures
        return KKTReport(self.tol, conditions_of(figures), objectives_of(figures, figures["quadratic"]), classes, True)


def balancing_weights(labels: Indices, weights: Floats) -> Floats:
    """class_weight="balanced". Unlike SVC's, it sees the sample weights."""
    totals = np.bincount(labels, weights)
    return totals.mean() / np.where(totals > 0, totals, 1)


def linear_data(X: Matrix, settings: Settings) -> FeatureData:
    return FeatureData(X, Linear(), settings, zero_sum=False, merged=False)


def train_linear(
    data: FeatureData,
    objective: Objective,
    Cs: Floats,
    settings: Settings,
    start: Floats | None = None,
    keep_duals: bool = False,
) -> list[Planes]:
    """Each C starts from the one before, and the first from `start`, which is like Planes.duals."""
    settings = replace(settings, tol=objective.tol(settings.tol))
    gram = LinearGram(data.rows, data.kernel, constant=objective.scaling**2)
    primal = PrimalSolver(data, objective.scaling)
    shape = (len(Cs), objective.n_outputs)
    width = data.X.shape[1] if data.columns is None else len(data.columns)
    coef = np.zeros((*shape, width))
    intercept = np.zeros(shape)
    figures = np.zeros(shape, FIGURES)
    duals = np.empty((*shape, len(objective.rows))) if keep_duals else None
    for outputs in _batches(objective):
        span = slice(outputs.start, outputs.stop)
        problems = replace(objective.problems(outputs), Cs=np.tile(Cs, (len(outputs), 1)), float64_support=True)
        if start is not None:
            problems = problems.starting_from(problems.split(Cs[0] * start[span].ravel()))
        if primal.is_needed(problems, settings.tol):
            planes = primal.solve_all(problems, settings)
        else:
            if start is None and _goes_in_step(gram, data, objective):
                problems, passes = _start_in_step(gram, objective, problems, span, settings)
            else:
                passes = 0
            planes = _solve_duals(gram, primal, problems, passes, settings)
        for step, k, plane in planes:
            place = step, outputs[k]
            coef[place] = plane.w[:width]
            intercept[place] = plane.intercept
            figures[place] = plane.figures[0]
            if duals is not None:
                duals[place] = plane.beta.reshape(problems.sides, -1).sum(axis=0) / Cs[step]
    return [
        Planes(
            _on_every_column(coef[k], data), intercept[k], figures[k], None if duals is None else duals[k], settings.tol
        )
        for k in range(len(Cs))
    ]


def _solve_duals(
    gram: LinearGram, primal: PrimalSolver, problems: Problems, passes: int, settings: Settings
) -> Iterator[tuple[int, int, Plane]]:
    """Each (step, problem, answer). The first step's start has taken `passes`."""
    team = settings.team()
    beta, figures, _ = solve_batch(gram, problems, replace(settings, max_rounds=settings.max_rounds - passes), team)
    figures["rounds"][0] += passes
    nets = problems.net(beta).reshape(*figures.shape, -1)
    for step, k in np.ndindex(figures.shape):
        used = nets[step, k].nonzero()[0]
        w, b = linear_weights(gram, problems.rows[used], nets[step, k, used], NEGLIGIBLE * settings.tol, team)
        plane = Plane(w, beta[step, problems.variables_of(k)], figures[step, k : k + 1], b)
        if plane.is_optimal and _error_shows(plane.figures[0], problems, step, k, settings.tol):
            plane.figures["status"] = STALLED  # until w itself has been judged
        yield step, k, plane if plane.is_optimal else primal.finish(problems.single(k, step), plane, settings)


def _error_shows(figures: Figures, problems: Problems, step: int, k: int, tol: float) -> bool:
    """Whether β's sums, which the figures come from, may differ from w's outputs by enough to change the objective."""
    assert problems.Cs is not None
    own = problems.variables_of(k)
    widths = problems.upper[own] - problems.lower[own]
    costs = problems.Cs[k, step] * widths.sum() if problems.ridge is None else 0  # a squared loss's slope is its β
    error = NEGLIGIBLE * tol + 16 * figures["noise"]
    primal = figures["linear"] - figures["quadratic"] / 2 + figures["gap"]
    return bool(error * (costs + figures["mass"]) > OBJECTIVE_ERROR * primal)


def _start_in_step(
    gram: LinearGram, objective: Objective, problems: Problems, span: slice, settings: Settings
) -> tuple[Problems, int]:
    """The problems with a start, and the passes that it took."""
    assert objective.class_weights is not None and problems.Cs is not None
    given = objective.rows, objective.targets, objective.weights, span.start, objective.class_weights[span]
    first, passes = start_classes(gram, *given, problems.Cs[0, 0], objective.squared, settings, settings.team())
    return replace(problems, start=first.ravel()), passes


def _goes_in_step(gram: LinearGram, data: FeatureData, objective: Objective) -> bool:
    """Whether the classes gain by starting together. Dense rows fill the lanes anyway, and narrow ones suit Newton."""
    width = data.X.shape[1] if data.columns is None else len(data.columns)
    return objective.n_outputs > 2 and data.rows.sparse and width > NEWTON_FEATURES and gram.has_single


def _on_every_column(coef: Floats, data: FeatureData) -> Matrix:
    shape = len(coef), data.X.shape[1]
    if data.columns is None:
        return in_product_order(coef)
    if shape[0] * shape[1] > max(MOST_DENSE_WEIGHTS, 4 * coef.size):
        used = sp.csr_array(coef)
        return sp.csr_array((used.data, data.columns[used.indices], used.indptr), shape=shape)
    whole = np.zeros(shape, order="F" if len(coef) > FEW_OUTPUTS else "C")
    whole[:, data.columns] = coef
    return whole


def _batches(objective: Objective) -> Iterator[range]:
    """Classes that start together are of one batch, so the batches must not depend on the threads."""
    size = min(max(16 * POINTS_PER_BATCH // len(objective.rows) // 16 * 16, 4), 256)
    return (range(first, min(first + size, objective.n_outputs)) for first in range(0, objective.n_outputs, size))
