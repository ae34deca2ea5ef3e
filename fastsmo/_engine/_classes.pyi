"""Compiled from src/solver/_classes.pyx."""

from fastsmo._checks.settings import Settings
from fastsmo._checks.typing import Floats, Indices
from fastsmo._engine._linear import LinearGram
from fastsmo._engine._runtime import Team

def start_classes(
    gram: LinearGram,
    rows: Indices,
    labels: Indices,
    weights: Floats,
    first_class: int,
    class_costs: Floats,
    C: float,
    squared: bool,
    settings: Settings,
    team: Team,
) -> tuple[Floats, int]: ...
