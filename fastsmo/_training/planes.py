"""A linear answer that holds its own w, and its figures from the gate."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fastsmo._checks.settings import Settings
from fastsmo._checks.typing import Figures, Floats, Matrix
from fastsmo._engine._batch import FIGURES
from fastsmo._engine._primal import judge_plane
from fastsmo._training.endings import OPTIMAL
from fastsmo._training.problems import Problems, best_intercept

MULTIPLES = 0.5 ** np.r_[0:12, 12:120:4]  # of a plane that is worse than none


class Witness(NamedTuple):
    """β = high + low, by variable. Large columns need more digits of it than one double has."""

    high: Floats
    low: Floats


@dataclass(frozen=True)
class Plane:
    w: Floats
    beta: Floats
    figures: Figures  # one record
    intercept: float

    @property
    def status(self) -> int:
        return int(self.figures["status"][0])

    @property
    def is_optimal(self) -> bool:
        return self.status == OPTIMAL

    @property
    def work(self) -> tuple[int, int]:
        """Steps and rounds."""
        return int(self.figures["steps"][0]), int(self.figures["rounds"][0])

    @property
    def objective(self) -> float:
        return float(np.nan_to_num(self.figures["primal"][0], nan=np.inf, posinf=np.inf))

    def after(self, steps: int, rounds: int, status: int) -> "Plane":
        """With the work that it took, and the reason for stopping unless the gate found it optimal."""
        figures = self.figures.copy()
        figures["steps"] = steps
        figures["rounds"] = rounds
        if not self.is_optimal:
            figures["status"] = status
        return replace(self, figures=figures)


@dataclass(frozen=True)
class LinearProblem:
    X: Matrix
    dual: Problems  # one problem, at its C
    scaling: float  # the value of the feature whose weight is a penalised intercept; 0 for none

    def judge(self, w: Floats, intercepts: Floats | float, witness: Witness, settings: Settings) -> Plane:
        """`intercepts` is the intercept, or each group's b. A NaN one is chosen, if the sum is fixed."""
        figures = np.zeros(1, FIGURES)
        intercepts = np.zeros(self.dual.totals.shape[1]) + intercepts
        judge_plane(self.X, self.dual, *witness, w, self.scaling, intercepts, settings.tol, figures, settings.team())
        intercept = figures["intercept"][0, : len(intercepts)].mean() if self.dual.balanced else intercepts[0]
        return Plane(w, witness.high, figures, float(intercept))

    def judge_again(self, plane: Plane, settings: Settings) -> Plane:
        """With the figures of its w, where the dual solver gave those of its β."""
        intercept = np.nan if self.dual.balanced else plane.intercept
        judged = self.judge(plane.w, intercept, Witness(plane.beta, np.zeros(len(plane.beta))), settings)
        return judged.after(*plane.work, plane.status)

    def improved(self, plane: Plane, settings: Settings) -> Plane:
        """The plane, or its best multiple if it is unfinished and worse than a constant."""
        dual = self.dual
        if plane.is_optimal or dual.totals.any() or (dual.ridge is None and np.isinf(dual.upper - dual.lower).any()):
            return plane

        def times(multiple: float) -> Plane:
            w = multiple * plane.w
            intercept = multiple * plane.intercept
            if dual.balanced:
                outputs = np.tile((self.X @ w)[dual.rows], dual.sides)
                intercept = best_intercept(dual.target - outputs, dual.lower, dual.upper)
            beta = multiple * plane.beta
            return self.judge(w, intercept, Witness(beta, 0 * beta), settings)

        if not np.isfinite(plane.objective):
            plane = replace(plane, w=np.zeros(len(plane.w)), beta=np.zeros(len(plane.beta)), intercept=0.0)
        constant = times(0)
        if plane.objective <= constant.objective:
            return plane
        best = times(1)
        for multiple in MULTIPLES[1:]:  # the objective is convex along this line
            trial = times(multiple)
            if trial.objective >= best.objective and best.objective < np.inf:
                break
            best = trial
        return min(best, constant, key=lambda one: one.objective).after(*plane.work, plane.status)
