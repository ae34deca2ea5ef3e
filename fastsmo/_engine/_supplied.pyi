"""Compiled from src/gram/_supplied.pyx."""

from collections.abc import Callable

from fastsmo._checks.typing import Floats, Indices, Matrix
from fastsmo._engine._gram import Gram

class SuppliedGram(Gram): ...

class CallableGram(SuppliedGram):
    def __init__(self, function: Callable[[Indices], Floats], count: int) -> None: ...

class SparseGram(Gram):
    def __init__(self, Q: Matrix) -> None: ...
