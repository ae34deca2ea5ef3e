"""Compiled from src/gram/_shared.pyx."""

from fastsmo._checks.typing import Indices
from fastsmo._engine._features import FeatureGram
from fastsmo._engine._tables import KeptGram

class SharedGram(KeptGram):
    def __init__(self, source: FeatureGram, order: Indices, cache_bytes: float, n_solvers: int) -> None: ...

def repays_sharing(source: FeatureGram, n_rows: int, cache_bytes: float) -> bool: ...
