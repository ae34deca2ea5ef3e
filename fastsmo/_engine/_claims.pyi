"""Compiled from src/solver/_claims.pyx."""

from typing import Any

from fastsmo._checks.typing import Figures, Floats

def judge_sums(
    single: Any, beta: Floats, values: Floats, errors: Floats, mismatch: float, tol: float, out: Figures
) -> None: ...
