"""Compiled from src/predict/_planes.pyx."""

from fastsmo._checks.typing import Floats, Matrix
from fastsmo._engine._outputs import Outputs
from fastsmo._engine._runtime import Team

def normals(
    vectors: Matrix, centre: Floats | None, outputs: Outputs, team: Team, extended: bool = False
) -> tuple[Floats, float]: ...
def sparse_normal(vectors: Matrix, outputs: Outputs, output: int) -> Floats: ...
def project(X: Matrix, w: Floats, team: Team) -> Floats: ...
