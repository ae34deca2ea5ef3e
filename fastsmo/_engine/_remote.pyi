"""Compiled from src/gram/_remote.pyx."""

from fastsmo._checks.typing import Indices
from fastsmo._engine._features import FeatureGram
from fastsmo._engine._rows import Rows
from fastsmo._kernels.backends.base import Products
from fastsmo._kernels.kernels import Kernel

class RemoteGram(FeatureGram):
    def __init__(self, rows: Rows, kernel: Kernel, twins: Indices | None, products: Products) -> None: ...
