"""Finds a start that is all but optimal, in few trips to a device.

A round of the solver moves some hundreds of variables, and on a device each would be a trip. So this chooses thousands,
has the solver take as many rounds as they need on this CPU, and sends the device only their net change.
Nothing here can make a fit "optimal": the solver then takes up the whole problem, and its gate decides.
"""

import math
from dataclasses import replace

import numpy as np

from fastsmo._checks.settings import Settings
from fastsmo._checks.typing import Floats, Indices
from fastsmo._engine._batch import WORK, solve_batch
from fastsmo._engine._gram import Gram
from fastsmo._engine._runtime import Team, clock
from fastsmo._training.active_sums import ActiveSums
from fastsmo._training.problems import Problems, whole

# The variables of a subproblem. More make fewer trips, but this CPU's share of the work grows with them.
LOCAL_PER_ROOT = 20  # of the number of points
MOST_LOCAL = 12_000
KEPT_SHARE = 0.5  # at most so many of them are the last subproblem's free variables
# A violator this far from b toward the worst is as good as any. The very worst lie close together, so moving a
# few of them satisfies the rest.
BAD_ENOUGH = 0.05
TRIP_GOAL = 0.1  # a subproblem is solved to this share of the violation
# F is still moving by about the violation, so a point must be clear by this share of it to be shrunk.
SHRINK_CAUTION = 0.2
SHRINK_SHARE = 0.4  # a shrinking costs a trip later, so it must remove this share of the active points
# The solver takes over if the violation sets no new low in this many trips, plus enough to move each point twice.
IDLE_TRIPS = 10
NEW_LOW = 0.9
MOST_UNSHRINKINGS = 8
SINGLE_EPSILON = float(np.finfo(np.float32).eps)


class TripSearch:
    """Moves `state` toward its problem's optimum. `gram` is for the subproblems."""

    def __init__(self, state: ActiveSums, gram: Gram, settings: Settings) -> None:
        self.state = state
        self.gram = gram
        self.settings = settings
        self.size = self.size_for(len(state.points))
        self.random = np.random.default_rng(0)
        self.steps = 0
        self.rounds = 0
        self.curved_down = False
        self.work = np.zeros(1, WORK)
        self.free: Indices = np.empty(0, np.intp)  # the last subproblem's free variables
        self.intercepts = np.full(state.problem.totals.shape[1], np.nan)  # and its b
        self.power = float(np.vdot(state.beta, state.beta))

    @staticmethod
    def size_for(n_points: int) -> int:
        return min(int(LOCAL_PER_ROOT * math.sqrt(n_points)), MOST_LOCAL)

    def run(self) -> None:
        """It leaves no point shrunk."""
        for _ in range(MOST_UNSHRINKINGS):
            is_solved = self._solve_active()
            was_shrunk = bool(self.state.generations)
            started = clock()
            self.state.unshrink()
            self.work["updates"] += clock() - started
            if not (is_solved and was_shrunk):
                return

    def _solve_active(self) -> bool:
        """Make trips until the active points are as good as float32 can tell. False if it stops short of that."""
        state = self.state
        settings = self.settings
        patience = IDLE_TRIPS + 2 * len(state.points) // self.size
        lowest = math.inf
        idle_trips = 0
        while self.steps < settings.max_iter and clock() < settings.deadline and idle_trips < patience:
            started = clock()
            scores = state.scores()
            tops = scores.max(axis=(1, 2))
            violation = float((tops[::2] + tops[1::2]).max())
            if not violation > self._aim():
                return True
            if settings.tick is not None:
                settings.tick(0, violation)
            idle_trips += 1
            if violation < NEW_LOW * lowest:
                lowest = violation
                idle_trips = 0

            floors = self._floors(tops)
            if settings.shrinking:
                scores = self._shrink(scores, tops, floors)
            sides, places = self._choose(scores, tops, floors)
            self.work["selection"] += clock() - started
            beta = self._solve(sides, places, max(TRIP_GOAL * violation, self._aim() / 2))
            started = clock()
            state.move(sides, places, beta)
            self.work["updates"] += clock() - started
        return False

    def _aim(self) -> float:
        """Far enough under tol that float64 should agree, unless float32 cannot go so far."""
        noise = SINGLE_EPSILON * math.sqrt(max(self.power, 0)) * self.gram.largest**2  # the usual error of F
        return max(self.settings.tol - min(8 * noise, self.settings.tol / 2), 4 * noise)

    def _floors(self, tops: Floats) -> Floats:
        """By lane: the score of a variable whose F is its group's intercept."""
        m, M = np.nan_to_num([tops[::2], -tops[1::2]], posinf=0, neginf=0)  # in such a group nothing can move
        intercepts = np.where((self.intercepts > M) & (self.intercepts < m), self.intercepts, (m + M) / 2)
        return np.stack([intercepts, -intercepts], axis=1).ravel()

    def _shrink(self, scores: Floats, tops: Floats, floors: Floats) -> Floats:
        widths = np.maximum(tops[::2] + tops[1::2], 0).repeat(2)
        least = floors - SHRINK_CAUTION * widths
        stays = np.logical_or.reduce(scores >= least[:, None, None], axis=(0, 1))
        if not self.size <= np.count_nonzero(stays) <= (1 - SHRINK_SHARE) * len(stays):
            return scores
        self.state.shrink(stays)
        return scores.compress(stays, axis=2)

    def _choose(self, scores: Floats, tops: Floats, floors: Floats) -> tuple[Indices, Indices]:
        state = self.state
        sides, points = np.divmod(self.free, state.beta.shape[1])
        places = np.searchsorted(state.points, points).clip(max=len(state.points) - 1)
        kept = (sides * len(state.points) + places)[state.points[places] == points]
        kept = self.random.permutation(kept)[: int(KEPT_SHARE * self.size)]
        chosen = [kept]
        quota = (self.size - len(kept)) // len(scores)
        for lane, top, floor in zip(scores.reshape(len(scores), -1), tops, floors, strict=True):
            chosen.append(lane.argmax(0, keepdims=True))
            lane[kept] = -np.inf
            bad = np.flatnonzero(lane > floor + BAD_ENOUGH * max(top - floor, 0))
            if len(bad) >= quota:
                chosen.append(self.random.choice(bad, quota, replace=False))
            else:
                movable = np.flatnonzero(lane > -np.inf)
                cut = max(len(movable) - quota, 0)
                chosen.append(movable[np.argpartition(lane[movable], cut)[cut:]] if cut else movable)
        return np.divmod(np.unique(np.concatenate(chosen)), len(state.points))

    def _solve(self, sides: Indices, places: Indices, tol: float) -> Floats:
        """These variables' best values while the rest stay. It solves for their change, whose sums start at zero."""
        state = self.state
        problem = self.state.problem
        settings = self.settings
        variables = sides * state.beta.shape[1] + state.points[places]
        beta = state.beta.reshape(-1)[variables]
        lower = problem.lower[variables]
        upper = problem.upper[variables]
        rows = state.rows[places]
        change = Problems(
            whole(rows),
            rows,
            problem.target[variables] - state.sums[places],
            lower - beta,
            upper - beta,
            np.zeros_like(problem.totals),
            None if problem.group is None else problem.group[variables],
            balance=math.inf,
        )
        local = replace(settings, tol=tol, max_iter=settings.max_iter - self.steps, last_call=settings.deadline)
        (step,), ((figures,),), work = solve_batch(self.gram, change, local, Team(settings.threads))
        for name in ("search_values", "selection", "tiles", "steps"):
            self.work[name] += work[name].sum()
        self.steps += int(figures["steps"])
        self.rounds += int(figures["rounds"])
        self.curved_down |= bool(figures["curved_down"])
        self.intercepts = figures["intercept"][: len(self.intercepts)]
        moved = np.clip(beta + step, lower, upper)
        moved = np.select([step == 0, step == change.lower, step == change.upper], [beta, lower, upper], moved)
        self.power += float(moved @ moved - beta @ beta)
        self.free = variables[(lower < moved) & (moved < upper)]
        return moved
