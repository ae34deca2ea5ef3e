"""Compiled from src/solver/_simplex.pyx."""

from fastsmo._checks.typing import Floats, Indices, Matrix
from fastsmo._engine._runtime import Team

def project_rows(beta: Floats, labels: Indices, costs: Floats) -> None: ...
def descend_rows(
    X: Matrix,
    rows: Indices,
    labels: Indices,
    costs: Floats,
    norms: Floats,
    scaling: float,
    beta: Floats,
    w: Floats,
    goal: float,
    most_passes: float,
    patience: float,
    deadline: float,
    team: Team,
) -> int: ...
