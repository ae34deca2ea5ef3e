"""Compiled from src/gram/_content.pyx."""

import numpy as np
from numpy.typing import NDArray

from fastsmo._checks.typing import Indices, Matrix
from fastsmo._engine._runtime import Team

GLANCED_BYTES: int
NOTE: np.dtype

def row_hashes(X: Matrix, team: Team, glance: bool = ...) -> NDArray[np.uint64]: ...
def confirm_places(X: Matrix, known: Matrix, places: Indices, team: Team) -> None: ...
def note_rows(notes: np.ndarray, hashes: NDArray[np.uint64], work: float, now: int) -> tuple[float, float]: ...
