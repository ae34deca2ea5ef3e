"""Compiled from src/predict/_held_out.pyx."""

from fastsmo._checks.typing import Floats, Indices
from fastsmo._engine._gram import Gram
from fastsmo._engine._runtime import Team

def held_out_sums(
    gram: Gram,
    coef: Floats,
    rows: Indices,
    starts: Indices,
    ends: Indices,
    queries: Indices,
    query_starts: Indices,
    query_ends: Indices | None,
    gammas: Floats | None,
    team: Team,
) -> Floats: ...
