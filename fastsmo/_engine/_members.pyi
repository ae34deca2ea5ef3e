"""Compiled from src/solver/_members.pyx."""

from fastsmo._checks.typing import Floats, Indices

def sort_members(
    starts: Indices, weights: Floats, labels: Indices | None, n_classes: int
) -> tuple[Indices, Indices, Indices]: ...
def pair_points(
    counts: Indices, fits: Indices, firsts: Indices, seconds: Indices
) -> tuple[Indices, Indices, Indices, Floats]: ...
