"""LinearSVC(penalty="l1"): ‖w‖₁ + |b| / scaling + C Σ cost × squared hinge, for each output.

A witness β proves a plane optimal if it meets two sets of conditions, each of which goes before the gate:
by row, β = 2C × cost × y × hinge, as with the l2 penalty; and by column, X'β is a subgradient of ‖w‖₁.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import lsmr

from fastsmo._checks.settings import Settings
from fastsmo._checks.sparse import diagonal_matrix
from fastsmo._checks.typing import Figures, Floats, Matrix
from fastsmo._engine._batch import FIGURES
from fastsmo._engine._l1 import minimise_l1
from fastsmo._engine._runtime import clock
from fastsmo._kernels.data import FeatureData
from fastsmo._kernels.layout import keep_columns
from fastsmo._training.claims import UNIT, exact_products, judge_conditions, model_weights, set_objectives, used_columns
from fastsmo._training.endings import OPTIMAL, STALLED
from fastsmo._training.linear import Objective, Planes
from fastsmo._training.problems import Problems, whole

VALUES_AT_A_TIME = 1 << 22  # rows × outputs: bounds the memory of a fit with many classes
LAST_STEPS = 20  # from exact sums, where the search's rounding hid what was left to gain
MOST_FACTORING = 1e10  # operations; past that, the witness is corrected by iterations, and w is not
CORRECTIONS = 4  # of a witness, each from the exact residual of the one before


def train_l1(
    data: FeatureData,
    objective: Objective,
    Cs: Floats,
    settings: Settings,
    start: Floats | None = None,
    keep_duals: bool = False,
) -> list[Planes]:
    """As train_linear, but `start` comes from start_from_planes."""
    design = Design.of(data, objective)
    n_outputs = objective.n_outputs
    n_rows = len(objective.rows)
    w = np.zeros((n_outputs, len(design.lengths))) if start is None else start * (design.lengths > 0)
    size = max(VALUES_AT_A_TIME // n_rows, settings.threads)
    path = []
    for C in Cs.tolist():
        figures = np.zeros(n_outputs, FIGURES)
        duals = np.empty((n_outputs, n_rows)) if keep_duals else None
        for first in range(0, n_outputs, size):
            some = w[first : first + size]
            reach = C * np.array([np.multiply(*objective.terms(first + k)) for k in range(len(some))])
            for own_w, own_reach in zip(some, reach, strict=True):
                if own_w.any() and not design.objective(own_w, own_reach, settings) < np.abs(own_reach).sum():
                    own_w[:] = 0
            endings = minimise_l1(design.columns, design.lengths, reach, some, settings, settings.team())
            for k, (status, rounds) in enumerate(endings.tolist()):
                judged, beta = design.finish(some[k], reach[k], settings, status == STALLED)
                judged["rounds"] = rounds
                judged["status"] = OPTIMAL if judged["status"][0] == OPTIMAL else status
                figures[first + k] = judged[0]
                if duals is not None:
                    duals[first + k] = beta / C
        coef = model_weights(w, data)
        path.append(Planes(coef, objective.scaling * w[:, -1] + 0.0, figures, duals, settings.tol))
    return path


def start_from_planes(data: FeatureData, objective: Objective, coef: Matrix, intercept: Floats | float) -> Floats:
    if data.columns is not None:
        coef = keep_columns(coef, data.columns) if sp.issparse(coef) else coef[:, data.columns]
    coef = coef.toarray() if sp.issparse(coef) else coef
    start = np.zeros((len(coef), max(coef.shape[1], 1) + 1))
    start[:, : coef.shape[1]] = coef
    start[:, -1] = intercept / objective.scaling if objective.scaling else 0
    return start


@dataclass(frozen=True)
class Design:
    """The rows that count, with the intercept as one more feature."""

    columns: Matrix  # [feature, row]
    lengths: Floats

    @staticmethod
    def of(data: FeatureData, objective: Objective) -> "Design":
        X = used_columns(data)
        rows = objective.rows
        X = X if len(rows) == X.shape[0] and (np.diff(rows) == 1).all() else X[rows]
        constant = np.full((1, len(rows)), objective.scaling)
        if sp.issparse(X):
            columns = sp.vstack([X.T.tocsr(), sp.csr_array(constant)], "csr", np.float64)
            squares = np.add.reduceat(np.append(columns.data**2, 0), columns.indptr[:-1]) * (
                np.diff(columns.indptr) > 0
            )
        else:
            columns = np.empty((X.shape[1] + 1, len(rows)))
            columns[:-1], columns[-1] = X.T, constant
            squares = np.einsum("ji,ji->j", columns, columns)
        return Design(columns, np.sqrt(squares))

    def outputs(self, w: Floats, settings: Settings) -> tuple[Floats, Floats]:
        """And their error bounds."""
        support = np.flatnonzero(w)
        outputs, errors = exact_products(self.columns, support, w[support], None, settings)
        return outputs, errors + UNIT * abs(w[-1]) * self.lengths[-1] / math.sqrt(len(outputs))  # b is held rounded

    def objective(self, w: Floats, reach: Floats, settings: Settings) -> float:
        hinges = np.maximum(1 - np.sign(reach) * self.outputs(w, settings)[0], 0)
        return float(np.abs(w).sum() + np.abs(reach) @ hinges**2)

    def finish(self, w: Floats, reach: Floats, settings: Settings, searched: bool) -> tuple[Figures, Floats]:
        """The plane's figures and its witness. If the search ran to its end, w may get a few more steps, in place.

        A column near 1e9 magnifies the rounding of w's last digit past tol, so β cannot simply be derived from w.
        Newton's step from exact sums goes into the witness alone, and into w too if it is large enough to matter.
        """
        for _ in range(LAST_STEPS):
            outputs, errors = self.outputs(w, settings)
            high = 2 * reach * np.maximum(1 - np.sign(reach) * outputs, 0)
            plain = self._judge(w, reach, outputs, errors, high, np.zeros(len(high)), settings)
            if plain[0]["status"][0] == OPTIMAL or not searched or clock() >= settings.last_call:
                return plain
            low, step = self._newton_step(w, reach, high, settings)
            lost = (high + low) * reach < 0
            high[lost] = low[lost] = 0
            corrected = self._judge(w, reach, outputs, errors, high, low, settings)
            best = min(corrected, plain, key=lambda answer: (answer[0]["status"][0], answer[0]["violation"][0]))
            if best[0]["status"][0] == OPTIMAL or not self._take(w, step, reach, plain[0]["primal"][0], settings):
                return best
        return self.finish(w, reach, settings, searched=False)

    def _take(self, w: Floats, step: Floats, reach: Floats, objective: float, settings: Settings) -> bool:
        """Move w along the step, no further than a weight's zero, if that lowers the objective."""
        crossings = np.divide(-w, step, out=np.full(len(w), np.inf), where=w * step < 0)
        for length in min(crossings.min(), 1) * 0.5 ** np.arange(8):
            moved = np.where(crossings <= length, 0, w + length * step)
            if self.objective(moved, reach, settings) < objective:
                w[:] = moved
                return True
        return False

    def _judge(
        self, w: Floats, reach: Floats, outputs: Floats, errors: Floats, high: Floats, low: Floats, settings: Settings
    ) -> tuple[Figures, Floats]:
        slopes, slope_errors = self._slopes(high, low, settings)
        by_column = _judge_columns(w, slopes, slope_errors, settings.tol)
        beta = high + low
        hinges = np.maximum(1 - np.sign(reach) * outputs, 0)
        figures = _judge_rows(beta, reach, outputs, errors, settings.tol)
        figures["status"] = figures["status"] if by_column["status"][0] == OPTIMAL else STALLED
        figures["violation"] = np.maximum(figures["violation"], by_column["violation"])
        figures["imbalance"] = max(by_column["outward"][0], by_column["inward"][0])
        figures["noise"] = UNIT * np.linalg.norm(beta) * self.lengths.max()
        # The dual needs |X'β| ≤ 1, which a multiple of β meets.
        feasible = np.abs(beta[beta != 0]) / max((np.abs(slopes) + slope_errors).max(), 1)
        dual = feasible @ (1 - feasible / np.abs(4 * reach[beta != 0]))
        set_objectives(figures, np.abs(w).sum() + np.abs(reach) @ hinges**2, dual)
        return figures, beta

    def _slopes(self, high: Floats, low: Floats, settings: Settings) -> tuple[Floats, Floats]:
        """X'β and its error bounds. Only the sums that could be near ±1 need more than a plain product."""
        slopes = self.columns @ high
        errors = self.lengths * (
            UNIT * (np.count_nonzero(high) + 2) * np.linalg.norm(high) + 1.01 * np.linalg.norm(low)
        )
        (to_recompute,) = np.nonzero((errors > settings.tol / 64) & ~(np.abs(slopes) + errors < 1 - settings.tol))
        if len(to_recompute):
            some = self.columns[to_recompute].T
            some = some.tocsr() if sp.issparse(some) else np.ascontiguousarray(some)
            slopes[to_recompute], errors[to_recompute] = exact_products(some, np.arange(len(high)), high, low, settings)
        return slopes, errors

    def _newton_step(self, w: Floats, reach: Floats, beta: Floats, settings: Settings) -> tuple[Floats, Floats]:
        """The least change in β that puts X'β right, and the change in w that it stands for, if that is known."""
        low = np.zeros(len(beta))
        step = np.zeros(len(w))
        signs = np.sign(w)
        (rows,) = np.nonzero(beta)
        scales = np.sqrt(2 * np.abs(reach[rows]))
        for attempt in range(CORRECTIONS):
            slopes = self._slopes(beta, low, settings)[0]
            if attempt:  # at first, rounding would make a zero weight's slope seem too steep
                signs = np.where((signs == 0) & (np.abs(slopes) > 1 + settings.tol / 4), np.sign(slopes), signs)
            (tight,) = np.nonzero(signs)
            missing = (signs - slopes)[tight] / self.lengths[tight]
            size = np.abs(missing).max(initial=0)
            if not (0 < size < math.inf and len(rows)):
                continue
            system = diagonal_matrix(1 / self.lengths[tight]) @ self.columns[tight][:, rows] @ diagonal_matrix(scales)
            if len(rows) * len(tight) ** 2 > MOST_FACTORING:
                low[rows] += size * scales * lsmr(system, missing / size, atol=0, btol=0, conlim=0, maxiter=1000)[0]
                continue
            left, values, right = np.linalg.svd(system.toarray() if sp.issparse(system) else system, False)
            inverses = np.divide(1, values, out=np.zeros(len(values)), where=values > 1e-14 * values[0])
            low[rows] += scales * (missing @ left * inverses @ right)
            step[tight] -= left @ (missing @ left * inverses**2) / self.lengths[tight]
        return low, step


def _judge_columns(w: Floats, slopes: Floats, errors: Floats, tol: float) -> Figures:
    """Each weight is a variable of one sign, with a linear cost. One that is zero takes the sign that tempts it."""
    (near,) = np.nonzero((w != 0) | ~(np.abs(slopes) + errors < 1))
    signs = np.copysign(1, np.where(w[near] != 0, w[near], slopes[near]))
    return judge_conditions(_one_sided(-signs, signs), w[near], -slopes[near], errors[near], tol)


def _judge_rows(beta: Floats, reach: Floats, outputs: Floats, errors: Floats, tol: float) -> Figures:
    (rows,) = np.nonzero(reach)
    signs = np.sign(reach[rows])
    problem = replace(_one_sided(signs, signs), ridge=0.5 / np.abs(reach[rows]))
    return judge_conditions(problem, beta[rows], outputs[rows], errors[rows], tol)


def _one_sided(target: Floats, signs: Floats) -> Problems:
    points = np.arange(len(signs))
    lower, upper = np.where(signs > 0, 0, -np.inf), np.where(signs > 0, np.inf, 0)
    return Problems(whole(points), points, target, lower, upper, np.zeros((1, 1)), balanced=False)
