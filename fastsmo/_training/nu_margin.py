"""ν-SVC's margin r. The model is the answer divided by r, so the answer must be good to a small share of it.

Where classes overlap more than ν allows for, the optimum is w = 0, and dividing by r would magnify mere rounding.
"""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from fastsmo._checks.settings import Settings
from fastsmo._checks.typing import Figures, Floats, Indices
from fastsmo._checks.warn import warn, warn_unconverged
from fastsmo._engine._gram import Gram
from fastsmo._engine._runtime import Team
from fastsmo._kernels.data import Data
from fastsmo._training.endings import OPTIMAL, STALLED
from fastsmo._training.problems import Problems
from fastsmo._training.tolerances import squared_width

AIMED_TOLS = 10  # the search goes on until decision values are good to this many times tol,
RELIABLE = 0.1  # and they must be good to this, or the pair has no margin
STAGE = 100  # tol falls by at most this factor before the margin is measured again
ABOVE_NOISE, SMALLEST = 1e3, 1e-100  # a margin is this many times float64's rounding, and at least this
# These are of the data's squared width times the mean weight. A margin r gives the model of C = 1/r, so one thinner
# than LEAST would be slow to prove, and would fit noise. A ν of our own choosing needs a CLEAR one.
LEAST = 1e-8
CLEAR = 1e-3
# With many free variables, the cost of a thin margin grows about as the cube of the rows, and so does the least margin.
MANY_FREE = 256
FEW_ROWS = 400
NU_GROWTH, NU_STEP = 0.25, 0.05  # from one ν to the next that is tried: at most these shares of it, and of the largest

BatchSolver = Callable[[Gram, Problems, Settings, Team], tuple[Floats, Figures, Figures]]  # like solve_batch


def margins_of(figures: Figures) -> Floats:
    """The two classes' intercepts lie this far on either side of the model's."""
    return (figures["intercept"][..., 1] - figures["intercept"][..., 0]) / 2


def is_above_noise(figures: Figures) -> np.ndarray:
    return margins_of(figures) > ABOVE_NOISE * figures["noise"] + SMALLEST


@dataclass(frozen=True)
class MarginSearch:
    """Mends a batch of ν-SVC's answers."""

    data: Data
    gram: Gram
    settings: Settings
    squared_width: Callable[[float | None], float]  # by a problem's own gamma, or None for the Gram's
    solve: BatchSolver

    @staticmethod
    def on(
        data: Data, gram: Gram, problems: Problems, gamma: float | None, settings: Settings, solve: BatchSolver
    ) -> "MarginSearch":
        """`gamma` is the Gram's. The width is that of all the problems' rows, and is measured only if needed."""
        rows = cache(lambda: np.flatnonzero(np.bincount(problems.rows)))

        @cache
        def width(own: float | None) -> float:
            return (
                squared_width(data, gram, gamma, rows())
                if own is None
                else squared_width(data, data.gram(own), own, rows())
            )

        return MarginSearch(data, gram, replace(settings, tick=None), width, solve)

    def settle(self, problems: Problems, beta: Floats, figures: Figures, nu: float) -> Floats:
        """Change `beta` and `figures` to reliable answers. Returns each one's ν, or NaN if no ν gives it a margin."""
        nus = np.full(len(figures), nu)
        for k in np.flatnonzero(~self._tighten(problems, beta, figures)).tolist():
            found = self._raise_nu(problems.some(np.array([k])), nu)
            if found is None:
                nus[k] = np.nan
                figures["status"][k] = STALLED
                continue
            nus[k], beta[problems.variables_of(k)], (answer,) = found
            answer["steps"] += figures["steps"][k]
            figures[k] = answer
        return nus

    def _scales(self, problems: Problems, some: Indices) -> Floats:
        """What a margin is proportional to, as the units of K or of the weights change."""
        weights = np.add.reduceat(problems.upper - problems.lower, problems.starts[:-1]) / np.diff(problems.starts)
        gammas = [None] if problems.gammas is None else problems.gammas[some].tolist()
        return weights[some] * np.array([self.squared_width(gamma) for gamma in gammas])

    def _tighten(self, problems: Problems, beta: Floats, figures: Figures, least: float = LEAST) -> np.ndarray:
        """Go on at a smaller tol wherever the margin calls for it. Returns whether each problem has a margin."""
        tol = self.settings.tol
        share = min(AIMED_TOLS * tol, RELIABLE)
        proven = np.where(figures["status"] == STALLED, figures["violation"], tol)
        vague = np.flatnonzero((figures["status"] == OPTIMAL) & (share * margins_of(figures) < tol))
        while len(vague):
            scales = self._scales(problems, vague)
            margins = margins_of(figures)[vague]
            rounding = ABOVE_NOISE * figures["noise"][vague] + SMALLEST
            floors = rounding
            if not self.data.kernel.is_linear:  # whose low rank makes any margin quick to prove
                floors = np.maximum(self._floor(problems, beta, vague, least) * scales, STAGE * rounding)
            hopeful = margins + tol / 4 > floors  # a margin is seldom off by more
            if not hopeful.any():
                break
            # Enough to prove a margin, or that it is under its floor; and in small units, a leap to their size.
            aims = np.where(margins > floors, share * margins, floors) / 2
            leap = np.maximum(self.settings.tol * scales, rounding / STAGE)
            tol = min(max(aims[hopeful].min(), tol / STAGE), leap[hopeful].max(), tol / 2)
            vague = vague[hopeful]
            vague = self._resume(problems, beta, figures, vague, tol)
            proven[vague] = tol
            vague = vague[(figures["status"][vague] == OPTIMAL) & (share * margins_of(figures)[vague] < tol)]
        limited = (figures["status"] != OPTIMAL) & (figures["status"] != STALLED)  # the caller ended these
        return limited | (is_above_noise(figures) & (proven <= RELIABLE * margins_of(figures)))

    def _floor(self, problems: Problems, beta: Floats, some: Indices, least: float) -> Floats:
        """The thinnest margins worth proving."""
        free = np.add.reduceat((problems.lower < beta) & (beta < problems.upper), problems.starts[:-1], dtype=np.intp)
        by_size = (LEAST * (np.diff(problems.starts)[some] / FEW_ROWS) ** 3).clip(least, CLEAR)
        return np.where(free[some] >= MANY_FREE, by_size, least)

    def _resume(self, problems: Problems, beta: Floats, figures: Figures, some: Indices, tol: float) -> Indices:
        """Solve these problems to `tol`. One that stalls keeps its last proven answer. Returns the others."""
        variables = problems.points_of(some)
        resumed = replace(problems.some(some), start=beta[variables])
        steps_left = max(self.settings.max_iter - int(figures["steps"][some].max()), 0)
        further = replace(self.settings, tol=tol, max_iter=steps_left)
        (found,), (answers,), _ = self.solve(self.gram, resumed, further, further.team())
        answers["steps"] += figures["steps"][some]
        kept = answers["status"] != STALLED
        changed = kept.repeat(np.diff(resumed.starts))
        beta[variables[changed]] = found[changed]
        figures[some[kept]] = answers[kept]
        return some[kept]

    def _raise_nu(self, problem: Problems, nu: float) -> tuple[float, Floats, Figures] | None:
        """The least of the larger ν that has a clear margin, or else the largest. The margin grows with ν."""
        masses = problem.upper.sum(), -problem.lower.sum()
        candidates = _larger_nus(nu, 2 * min(masses) / sum(masses))
        scale = 0.0 if self.data.kernel.is_linear else self._scales(problem, np.zeros(1, np.intp))[0]

        def answer_at(own_nu: float, least: float) -> tuple[float, Floats, Figures] | None:
            mass = min(own_nu * sum(masses) / 2, *masses)
            raised = replace(problem, totals=np.array([[mass, -mass]]))
            (beta,), (figures,), _ = self.solve(self.gram, raised, self.settings, self.settings.team())
            reliable = self._tighten(raised, beta, figures, least)[0]
            return (own_nu, beta, figures) if reliable and not margins_of(figures)[0] < least * scale else None

        attempt = cache(partial(answer_at, least=CLEAR))
        first = bisect_left(candidates, True, key=lambda own_nu: attempt(own_nu) is not None)
        return attempt(candidates[first]) if first < len(candidates) else answer_at(candidates[-1], LEAST)


def _larger_nus(nu: float, largest: float) -> list[float]:
    """Round numbers, up to the largest feasible ν."""
    nus = []
    while (nu := float(f"{nu + min(NU_GROWTH * nu, NU_STEP * largest):.3g}")) < largest:
        nus.append(nu)
    return [*nus, float(largest)]


def warn_of_changes(nus: Floats, nu: float) -> None:
    """`nus` is what MarginSearch.settle returns, for any number of problems."""
    raised = nus[nus > nu]
    lost = np.count_nonzero(np.isnan(nus))
    if len(raised):
        where = f" in {len(raised)} of {nus.size} class pairs" if nus.size > 1 else ""
        used = (
            f"nu={raised[0]:.3g}"
            if raised.min() == raised.max()
            else f"nu from {raised.min():.3g} to {raised.max():.3g}"
        )
        warn(f"The classes overlap too much to have a margin at nu={nu:g}{where}, so the fit is for {used}.")
    if lost:
        where = f" in {lost} of {nus.size} class pairs" if nus.size > 1 else ""
        warn_unconverged(
            f"The classes have no margin at any nu{where}, so the heavier class always wins. "
            "Try another kernel, feature scaling, or class_weight='balanced'."
        )
