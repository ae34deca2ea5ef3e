"""Compiled from src/predict/_coupling.pyx."""

from fastsmo._checks.typing import Floats, Indices

def couple(odds: Floats, sweep: Indices, least: float) -> Floats: ...
