"""Compiled from src/gram/_blocks.pyx."""

from fastsmo._checks.typing import Indices
from fastsmo._engine._rows import Rows
from fastsmo._engine._runtime import Team
from fastsmo._kernels.kernels import Kernel

class ClassBlocks:
    def __init__(self, rows: Rows, kernel: Kernel, ids: Indices, starts: Indices, team: Team) -> None: ...
