"""Compiled from src/predict/_votes.pyx."""

from fastsmo._checks.typing import Floats, Indices

def vote(decisions: Floats, n_classes: int, errors: Floats | None = None) -> Indices: ...
