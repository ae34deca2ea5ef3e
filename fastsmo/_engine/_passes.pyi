"""Compiled from src/gram/_passes.pyx."""

from typing import Any

from numpy.typing import NDArray

from fastsmo._checks.typing import Floats, Indices, Matrix
from fastsmo._engine._runtime import Team

def row_moments(X: Matrix, team: Team) -> Floats: ...
def moments(values: NDArray[Any], team: Team) -> tuple[float, float]: ...
def take_dense_rows(X: Matrix, rows: Indices, team: Team) -> Matrix: ...
