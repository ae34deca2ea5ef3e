"""Compiled from src/gram/_overlaps.pyx."""

from typing import Any

from fastsmo._checks.typing import Floats, Indices
from fastsmo._engine._rows import Rows
from fastsmo._engine._runtime import Team

def strip_rows(rows: Rows) -> int: ...
def fill_strip(rows: Rows, table: Floats, first: int, last: int, team: Team) -> None: ...
def table_sums(
    table: Floats,
    norms: Floats,
    kernel: Any,
    vectors: Indices,
    places: Indices,
    weights: Floats,
    slots: Indices,
    starts: Indices,
    team: Team,
) -> Floats: ...
