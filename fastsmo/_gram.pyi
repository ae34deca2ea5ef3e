from collections.abc import Callable

from fastsmo._runtime import Team
from fastsmo._typing import Floats, Indices

class Gram:
    @property
    def count(self) -> int: ...
    @property
    def largest(self) -> float: ...

class SuppliedGram(Gram): ...

class MatrixGram(SuppliedGram):
    def __init__(self, matrix: Floats, largest_entry: float) -> None: ...

class CallableGram(SuppliedGram):
    def __init__(self, function: Callable[[Indices], Floats], count: int) -> None: ...

def multiply(gram: Gram, rows: Indices, ids: Indices, weights: Floats, team: Team) -> Floats: ...
