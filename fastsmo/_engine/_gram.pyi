"""Compiled from src/gram/_gram.pyx."""

from fastsmo._checks.typing import Floats, Indices
from fastsmo._engine._runtime import Team

class Gram:
    @property
    def count(self) -> int: ...
    @property
    def cost(self) -> float: ...
    @property
    def largest(self) -> float: ...
    @property
    def has_single(self) -> bool: ...
    @property
    def worth_caching(self) -> bool: ...
    @property
    def scattered(self) -> bool: ...

def multiply(
    gram: Gram,
    rows: Indices,
    ids: Indices,
    weights: Floats,
    team: Team,
    precision: str = "double",
    least_shared: int = 0,
) -> Floats: ...
def centring_shift(gram: Gram, ids: Indices, weights: Floats, team: Team) -> float: ...
