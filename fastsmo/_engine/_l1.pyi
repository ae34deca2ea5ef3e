"""Compiled from src/solver/_l1.pyx."""

from fastsmo._checks.settings import Settings
from fastsmo._checks.typing import Floats, Indices, Matrix
from fastsmo._engine._runtime import Team

def minimise_l1(
    columns: Matrix, lengths: Floats, reach: Floats, w: Floats, settings: Settings, team: Team
) -> Indices: ...
