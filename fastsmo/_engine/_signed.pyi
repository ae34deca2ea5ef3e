"""Compiled from src/gram/_signed.pyx."""

from fastsmo._checks.typing import Floats
from fastsmo._engine._gram import Gram

class SignedGram(Gram):
    def __init__(self, plain: Gram, signs: Floats) -> None: ...
