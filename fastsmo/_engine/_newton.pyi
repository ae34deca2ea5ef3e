"""Compiled from src/solver/_newton.pyx."""

from typing import Any

from fastsmo._checks.settings import Settings
from fastsmo._checks.typing import Floats
from fastsmo._engine._linear import LinearGram
from fastsmo._engine._runtime import Team

def solve_by_newton(
    gram: LinearGram, single: Any, penalties: Floats, settings: Settings, team: Team
) -> tuple[Floats, Floats, int]: ...
