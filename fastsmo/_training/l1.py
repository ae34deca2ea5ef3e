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
from fastsmo._checks.typing import Figures, Floats, Matrix
from fastsmo._engine._batch import FIGURES
from fastsmo._engine._l1 import minimise_l1
from fastsmo._kernels.data import FeatureData
from fastsmo._kernels.layout import keep_columns
from fastsmo._training.claims import UNIT, exact_products, judge_conditions, model_weights, set_objectives, used_columns
from fastsmo._training.endings import OPTIMAL, STALLED
from fastsmo._training.linear import Objective, Planes
from fastsmo._training.problems import Problems, whole

VALUES_AT_A_TIME = 1 << 22  # rows × outputs: bounds the memory of a fit with many classes
CORRECTIONS = 3  # of a witness, each from the exact residual of the one before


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
    n_outputs, n_rows = objective.n_outputs, len(objective.rows)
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
                if own_w.any() and not design.beats_zeros(own_w, own_reach):
                    own_w[:] = 0
            endings = minimise_l1(design.columns, design.lengths, reach, some, settings, settings.team())
            for k, (status, rounds) in enumerate(endings.tolist()):
                judged, beta = design.certify(some[k], reach[k], settings, status == STALLED)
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
        X, rows = used_columns(data), objective.rows
        X = X if len(rows) == X.shape[0] and (np.diff(rows) == 1).all() else X[rows]
        constant = np.full((1, len(rows)), objective.scaling)
        if sp.issparse(X):
            columns = sp.vstack([X.T.tocsr(), sp.csr_matrix(constant)], "csr", np.float64)
            squares = np.add.reduceat(np.append(columns.data**2, 0), columns.indptr[:-1]) * (
                np.diff(columns.indptr) > 0
            )
        else:
            columns = np.empty((X.shape[1] + 1, len(rows)))
            columns[:-1], columns[-1] = X.T, constant
            squares = np.einsum("ji,ji->j", columns, columns)
        return Design(columns, np.sqrt(squares))

    def beats_zeros(self, w: Floats, reach: Floats) -> bool:
        hinges = np.maximum(1 - np.sign(reach) * (w @ self.columns), 0)
        return bool(np.abs(w).sum() + np.abs(reach) @ hinges**2 < np.abs(reach).sum())

    def certify(self, w: Floats, reach: Floats, settings: Settings, finished: bool) -> tuple[Figures, Floats]:
        """The plane's figures and its witness. That of a `finished` search is corrected, if it must be."""
        support = np.flatnonzero(w)
        outputs, errors = exact_products(self.columns, support, w[support], None, settings)
        errors += UNIT * abs(w[-1]) * self.lengths[-1] / math.sqrt(len(reach))  # the model holds b, rounded
        hinges = np.maximum(1 - np.sign(reach) * outputs, 0)
        high, low = 2 * reach * hinges, np.zeros(len(reach))
        for attempt in range(CORRECTIONS + 1):
            slopes, slope_errors = self._slopes(high, low, settings)
            by_column = _judge_columns(w, slopes, slope_errors, settings.tol)
            if by_column["status"][0] == OPTIMAL or not finished or attempt == CORRECTIONS:
                break
            low += self._correction(w, slopes, reach, high)
            lost = (high + low) * reach < 0
            high[lost] = low[lost] = 0

        beta = high + low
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
        (doubtful,) = np.nonzero((errors > settings.tol / 64) & ~(np.abs(slopes) + errors < 1 - settings.tol))
        if len(doubtful):
            some = self.columns[doubtful].T
            some = some.tocsr() if sp.issparse(some) else np.ascontiguousarray(some)
            slopes[doubtful], errors[doubtful] = exact_products(some, np.arange(len(high)), high, low, settings)
        return slopes, errors

    def _correction(self, w: Floats, slopes: Floats, reach: Floats, beta: Floats) -> Floats:
        """The least change in β that puts X'β right.

        A column near 1e9 magnifies the rounding of w's last digit past tol, so β cannot simply be derived from w.
        """
        (tight,) = np.nonzero((w != 0) | (np.abs(slopes) > 1))
        missing = np.where(w[tight] != 0, np.sign(w[tight]), np.sign(slopes[tight])) - slopes[tight]
        scales = np.sqrt(np.abs(reach) / np.abs(reach).max()) * (beta != 0)
        system = sp.diags(1 / self.lengths[tight]) @ self.columns[tight] @ sp.diags(scales)
        size = np.abs(missing / self.lengths[tight]).max(initial=0)
        if not 0 < size < math.inf:
            return np.zeros(len(beta))
        steps = min(10 * len(tight) + 20, 2000)
        found = lsmr(system, missing / self.lengths[tight] / size, atol=1e-15, btol=1e-15, conlim=0, maxiter=steps)[0]
        return size * scales * found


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
