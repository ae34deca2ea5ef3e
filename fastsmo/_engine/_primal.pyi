"""Compiled from src/solver/_primal.pyx."""

from typing import Any

from fastsmo._checks.typing import Figures, Floats, Indices, Matrix
from fastsmo._engine._runtime import Team

def mismatch(X: Matrix, rows: Indices, high: Floats, low: Floats, w: Floats, team: Team) -> tuple[Floats, Floats]: ...
def judge_plane(
    X: Matrix,
    single: Any,
    high: Floats,
    low: Floats,
    w: Floats,
    scaling: float,
    intercepts: Floats,
    tol: float,
    out: Figures,
    team: Team,
) -> None: ...
