"""Compiled from src/solver/_batch.pyx."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastsmo._checks.settings import Settings
from fastsmo._checks.typing import Figures, Floats
from fastsmo._engine._gram import Gram
from fastsmo._engine._runtime import Team
from fastsmo._training.problems import Problems

FIGURES: np.dtype[Any]
WORK: np.dtype[Any]
STATUSES: tuple[str, ...]

def count_solvers(problems: int, points: int, cache_bytes: float, allowance: float, threads: int) -> int: ...
def solve_batch(
    gram: Gram, problems: Problems, settings: Settings, team: Team
) -> tuple[Floats, Figures, NDArray[Any]]: ...
