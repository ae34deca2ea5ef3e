"""Compiled from src/gram/_features.pyx."""

from fastsmo._checks.typing import Indices
from fastsmo._engine._blocks import ClassBlocks
from fastsmo._engine._gram import Gram
from fastsmo._engine._rows import Rows
from fastsmo._kernels.kernels import Kernel

class FeatureGram(Gram):
    def __init__(
        self, rows: Rows, kernel: Kernel, duplicates: Indices | None = None, blocks: ClassBlocks | None = None
    ) -> None: ...
