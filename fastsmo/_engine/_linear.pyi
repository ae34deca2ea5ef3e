"""Compiled from src/gram/_linear.pyx."""

from fastsmo._checks.typing import Floats, Indices
from fastsmo._engine._blocks import ClassBlocks
from fastsmo._engine._features import FeatureGram
from fastsmo._engine._rows import Rows
from fastsmo._engine._runtime import Team
from fastsmo._kernels.kernels import Kernel

class LinearGram(FeatureGram):
    def __init__(
        self,
        rows: Rows,
        kernel: Kernel,
        duplicates: Indices | None = None,
        blocks: ClassBlocks | None = None,
        constant: float = 0,
    ) -> None: ...

def linear_weights(
    gram: LinearGram, ids: Indices, weights: Floats, negligible: float, team: Team
) -> tuple[Floats, float]: ...
