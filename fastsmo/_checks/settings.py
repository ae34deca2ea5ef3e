"""How hard, how long and on how many threads the solver works."""

import math
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from fastsmo._checks.inputs import flag, integer, number
from fastsmo._checks.threads import thread_count
from fastsmo._engine._runtime import Team, clock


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
