"""Linear problems whose columns are too uneven for the dual solver alone. Their answers hold w.

Newton's method takes the preconditioned problem, whose penalty is ½ Σ p v² with p ≤ 1. If the gate refuses its answer,
the proximal point method goes on (Rockafellar 1976). Adding ½ Σ (1 − p)(v − last v)² makes the penalty
½‖v − (1 − p) last v‖²: an ordinary problem on even columns, with shifted targets, which the dual solver takes.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fastsmo._checks.lazy import cached_property
from fastsmo._checks.settings import Settings
from fastsmo._checks.typing import Floats, Matrix
from fastsmo._engine._batch import solve_batch
from fastsmo._engine._linear import linear_weights
from fastsmo._engine._newton import solve_by_newton
from fastsmo._kernels.data import FeatureData
from fastsmo._kernels.layout import drop_empty_columns
from fastsmo._training.conditioning import HARMLESS_STIFFNESS, NARROW, NOISE_SHARE, UNEVEN, Sizes, cap_on_dominant
from fastsmo._training.endings import OPTIMAL, STALLED, UNBOUNDED
from fastsmo._training.planes import LinearProblem, Plane
from fastsmo._training.preconditioner import MOST_LARGE, Preconditioned, Rotation, mean_squares
from fastsmo._training.problems import Problems
from fastsmo._training.witness import correct_witness

SAMPLE_ROWS = 512  # enough to show dominant columns
MOST_STEPS = 24
FAST_CONVERGENCE = 8  # a proximal step that moves this many times less than the last needs no help
GROWTH = 1000  # of the cap, after a step that does
MOST_SLOW_STEPS = 4  # at a cap that cannot grow


class PrimalSolver:
    """For problems on the rows of one X, which share its preconditioner where they can."""

    def __init__(self, data: FeatureData, scaling: float = 0.0) -> None:
        """`scaling` is as in LinearProblem."""
        self.data = data
        self.scaling = scaling
        self._system: Preconditioned | None = None

    @cached_property
    def X(self) -> Matrix:
        """On the columns that the dual solver has."""
        return self.data.X if self.data.columns is None else drop_empty_columns(self.data.X)[0]

    @cached_property
    def _squares(self) -> Floats:
        """Each column's mean square, and then the intercept's."""
        return np.append(mean_squares(self.X), self.scaling**2)

    @cached_property
    def has_large_columns(self) -> bool:
        """Beside the smallest, or beside 1."""
        return bool(self._squares.max() > UNEVEN * self._squares.min(where=self._squares > 0, initial=1))

    @cached_property
    def _has_dominant_columns(self) -> bool:
        sample = self.X[:: self.X.shape[0] // SAMPLE_ROWS + 1]
        return cap_on_dominant(np.append(mean_squares(sample), self.scaling**2)) < math.inf

    def is_needed(self, problems: Problems, tol: float) -> bool:
        """Whether the dual solver is likely to stall or crawl. If it stalls elsewhere, `finish` takes over."""
        sizes = Sizes.of(problems)
        longest = self.data.rows.largest_norm + self.scaling**2
        # A kernel model is better without a w of its own, since its dual_coef_ then tells all.
        noisy = longest > sizes.square_for_noise(tol if problems.balanced else NOISE_SHARE * tol)
        if noisy and self.has_large_columns:
            return True
        wide = self.data.X.shape[1] > NARROW and not problems.balanced
        return wide and longest > sizes.stiff_square(HARMLESS_STIFFNESS) and self._has_dominant_columns

    def solve_all(self, problems: Problems, settings: Settings) -> Iterator[tuple[int, int, Plane]]:
        """Each (step, problem, answer)."""
        for step, k in np.ndindex(problems.n_steps, len(problems.totals)):
            yield step, k, self._solve(problems.single(k, step).at_first_C(), settings, None)

    def finish(self, single: Problems, unfinished: Plane, settings: Settings) -> Plane:
        """For an answer of the dual solver that is not optimal: its w's own figures, or a better answer."""
        problem = LinearProblem(self.X, single.at_first_C(), self.scaling)
        plane = problem.judge_again(unfinished, settings)
        if plane.status == STALLED:
            return self._solve(problem.dual, settings, plane)
        return problem.improved(plane, settings)

    def judge(self, claim: Problems, w: Floats, settings: Settings) -> Plane:
        """Someone else's w, on the columns of `X`. `claim` has their b, and their β to be corrected as its witness."""
        assert claim.start is not None and claim.intercepts is not None
        system = self._system_for(claim, settings)
        block = w[system.rotation.large]
        witness, _ = correct_witness(system, claim, claim.start, block, settings.tol, settings.team())
        return LinearProblem(self.X, claim, 0.0).judge(w, claim.intercepts[0], witness, settings)

    def _solve(self, dual: Problems, settings: Settings, best: Plane | None) -> Plane:
        """An unfinished answer is the best that was seen, from `best` on."""
        problem = LinearProblem(self.X, dual, self.scaling)
        for plane in _attempts(problem, self._system_for(dual, settings), settings, best):
            if best is None or plane.is_optimal or plane.objective < best.objective:
                best = plane
            if plane.status != STALLED:
                break
        assert best is not None
        return problem.improved(best.after(*plane.work, plane.status), settings)

    def _system_for(self, dual: Problems, settings: Settings) -> Preconditioned:
        cap = Sizes.of(dual).cap(self._squares, settings.tol)
        if self._system is None or self._system.cap != cap:
            large = np.flatnonzero(self._squares[:-1] > cap)
            large = large[np.argsort(-self._squares[large], kind="stable")[:MOST_LARGE]]
            self._system = None  # its memory is wanted
            self._system = Rotation(self.X, large, self.scaling, dual.balanced).shrunk_to(cap, settings.team())
        return self._system


def _attempts(
    problem: LinearProblem, system: Preconditioned, settings: Settings, earlier: Plane | None
) -> Iterator[Plane]:
    """Newton's answer, and then each proximal step's. One that could be taken further has the status "stalled"."""
    dual = problem.dual
    steps, rounds = (0, 0) if earlier is None else earlier.work
    n_small = len(system.rotation.small)
    rotated = np.zeros(len(system.shrink))
    beta = None
    if dual.ridge is not None or np.isfinite(dual.upper - dual.lower).all():
        penalties = np.append(np.ones(n_small), system.shrink**2)
        rest = replace(settings, max_rounds=min(settings.max_rounds - rounds, settings.max_iter - steps))
        v, beta, taken = solve_by_newton(system.gram, dual, penalties, rest, settings.team())
        rounds += taken
        if dual.group is None:  # a point's two variables may partly cancel, to no gain
            beta = dual.split(dual.net(beta))
        rotated = system.shrink * v[n_small:]
        yield _plane_of(problem, system, beta, rotated, v[:n_small], settings).after(steps, rounds, STALLED)

    tol = settings.tol / 2
    last_move = math.inf
    slow_steps = 0
    for _ in range(MOST_STEPS):
        centre = (1 - system.shrink**2) * rotated / system.shrink
        shift = np.tile((system.columns @ centre)[dual.rows], dual.sides)
        shifted = replace(dual, target=dual.target - shift, start=beta, rounded_later=False, float64_support=False)
        rest = replace(settings, tol=tol, max_iter=settings.max_iter - steps, max_rounds=settings.max_rounds - rounds)
        (beta,), ((figures,),), _ = solve_batch(system.gram, shifted, rest, settings.team())
        steps += int(figures["steps"])
        rounds += int(figures["rounds"])
        v = centre + _weights(system, dual, beta, settings)[n_small:]
        move = float(np.linalg.norm(v - rotated / system.shrink))
        rotated = system.shrink * v
        status = STALLED if figures["status"] in (OPTIMAL, UNBOUNDED) else figures["status"]
        yield _plane_of(problem, system, beta, rotated, None, settings).after(steps, rounds, status)

        if figures["status"] == UNBOUNDED or not math.isfinite(move):
            return
        if FAST_CONVERGENCE * move >= last_move or figures["status"] == STALLED:
            tol = max(tol / 2, settings.tol / 64)
            growth = min(GROWTH, NOISE_SHARE * tol / max(float(figures["noise"]), 1e-300))
            if growth > 2 and system.shrink.min(initial=1) < 1:
                system = system.rotation.shrunk_to(growth * system.cap, settings.team())
                move /= math.sqrt(growth)
            elif (slow_steps := slow_steps + 1 + (figures["status"] == STALLED)) >= MOST_SLOW_STEPS:
                return
        last_move = move


def _weights(system: Preconditioned, dual: Problems, beta: Floats, settings: Settings) -> Floats:
    net = dual.net(beta)
    used = np.flatnonzero(net)
    return linear_weights(system.gram, dual.rows[used], net[used], math.inf, settings.team())[0]


def _plane_of(
    problem: LinearProblem,
    system: Preconditioned,
    beta: Floats,
    rotated: Floats,
    small: Floats | None,
    settings: Settings,
) -> Plane:
    """From the weights of the rotated and the small columns. The witness follows those that were shrunk.

    Without `small`, every other weight is taken from the witness.
    """
    rotation = system.rotation
    block = rotation.matrix @ rotated
    witness, mismatch = correct_witness(system, problem.dual, beta, block, settings.tol, settings.team())
    followers = rotation.matrix[:, system.shrink == 1 if small is None else rotation.squares == 0]
    block -= followers @ (followers.T @ mismatch)
    if small is None:
        small = _weights(system, problem.dual, witness.high, settings)[: len(rotation.small)]
    w = np.empty(problem.X.shape[1])
    w[rotation.small] = small
    w[rotation.large] = block[: len(rotation.large)]
    intercept = problem.scaling * block[-1] if problem.scaling else 0.0
    return problem.judge(w, math.nan if problem.dual.balanced else intercept, witness, settings)
