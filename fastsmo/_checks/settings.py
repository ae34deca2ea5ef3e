"""How hard, how long and on how many threads the solver works."""

import math
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from fastsmo._checks.inputs import flag, integer, number
from fastsmo._checks.threads import thread_count
from fastsmo._engine._runtime import Team, clock

LEAST_PROVING_SECONDS = 0.1  # after max_time, the certificate gets as long again, or this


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
    last_call: float = math.inf  # the certificate's deadline
    max_time: float = math.inf  # for each fit of a job; infinite if the fits share one deadline
    device: str = "cpu"
    max_rounds: int = sys.maxsize  # what max_iter means to the linear models
    cache_each_thread: bool = False  # in a job of many fits, each running fit has its own cache_size
    shrinking: bool = True
    callback: Callable[[int, float, float], Any] | None = None  # (steps, violation, maximised objective)
    tick: Callable[[int, float], None] | None = None  # (problems finished, violation), now and then; may raise

    def team(self) -> Team:
        return Team(self.threads, self.tick)

    @property
    def is_unlimited(self) -> bool:
        return self.deadline == math.inf and self.max_iter == sys.maxsize

    def restarted(self) -> "Settings":
        """For a fit that begins now, if max_time is for each fit of a job."""
        if self.max_time == math.inf:
            return self
        deadline = clock() + self.max_time
        return replace(self, deadline=deadline, last_call=deadline + max(self.max_time, LEAST_PROVING_SECONDS))


def make_settings(
    *,
    tol: Any,
    cache_size: Any,
    max_iter: Any,
    max_time: Any,
    n_jobs: Any,
    shrinking: Any = True,
    device: Any = "cpu",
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
    seconds = math.inf if max_time is None else number("max_time", max_time, 0, inclusive="high")
    return Settings(
        tol=number("tol", tol, 0),
        cache_size=number("cache_size", cache_size, 0),
        max_iter=sys.maxsize if steps == -1 else steps,
        deadline=started + seconds,
        last_call=started + seconds + max(seconds, LEAST_PROVING_SECONDS),
        max_time=seconds,
        device=device_name(device),
        threads=thread_count(n_jobs),
        shrinking=flag("shrinking", shrinking),
        callback=None if callback is None else report,
    )


def device_name(device: Any) -> str:
    name = str(device) if type(device).__module__ == "torch" else device
    if name == "cpu" or (isinstance(name, str) and re.fullmatch(r"cuda(:[0-9]+)?|torch:cpu|dask", name)):
        return name
    raise ValueError(f"device must be 'cpu', 'cuda', 'cuda:N', 'torch:cpu' or 'dask'; got {device!r}.")
