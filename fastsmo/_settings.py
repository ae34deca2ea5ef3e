"""How hard, how long and on how many threads the solver works."""

import math
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from numbers import Integral
from typing import Any, NamedTuple

import joblib

from fastsmo._inputs import flag, integer, number
from fastsmo._runtime import Team, clock, openmp_threads


class Progress(NamedTuple):
    """What a callback is told after each round."""

    n_iter: int
    violation: float
    objective: float
    elapsed: float


@dataclass(frozen=True)
class Settings:
    tol: float
    cache_size: float  # MiB
    max_iter: int
    deadline: float  # on _runtime.clock
    threads: int
    shrinking: bool = True
    callback: Callable[[int, float, float], Any] | None = None  # (steps, violation, maximised objective)
    tick: Callable[[int, float], None] | None = None  # (problems finished, violation), now and then; may raise
    flat: float = 0.0  # see _solver.Rules
    exact_sums: bool = False

    def team(self) -> Team:
        return Team(self.threads, self.tick)


def make_settings(
    *,
    tol: Any,
    cache_size: Any,
    max_iter: Any,
    max_time: Any,
    n_jobs: Any,
    shrinking: Any = True,
    callback: Callable[[Progress], Any] | None = None,
    objective_sign: int = 1,
) -> Settings:
    """Check the caller's arguments, and start the clock."""
    started = clock()
    if callback is not None and not callable(callback):
        raise ValueError(f"callback must be a function or None; got {callback!r}.")

    def report(steps: int, violation: float, objective: float) -> Any:
        assert callback is not None
        return callback(Progress(steps, violation, objective_sign * objective, clock() - started))

    steps = -1 if max_iter is None else integer("max_iter", max_iter, -1)
    return Settings(
        tol=number("tol", tol, 0),
        cache_size=number("cache_size", cache_size, 0),
        max_iter=sys.maxsize if steps == -1 else steps,
        deadline=math.inf if max_time is None else started + number("max_time", max_time, 0, inclusive="high"),
        threads=thread_count(n_jobs),
        shrinking=flag("shrinking", shrinking),
        callback=None if callback is None else report,
    )


@cache
def _usable_cores() -> int:
    return joblib.cpu_count()  # reads files, for a container's quota


def thread_count(n_jobs: Any) -> int:
    """None and -1 mean every core that this process may use; -2 all but one, and so on."""
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs must be None or a nonzero integer; got {n_jobs!r}.")
    if n_jobs is not None and int(n_jobs) > 0:
        return min(int(n_jobs), 4 * _usable_cores())
    # joblib gives its worker processes a share through OMP_NUM_THREADS, but not its worker threads.
    if "OMP_NUM_THREADS" not in os.environ and joblib.parallel.get_active_backend()[0].nesting_level:
        return 1
    return max(1, min(openmp_threads(), _usable_cores()) + 1 + int(n_jobs or -1))
