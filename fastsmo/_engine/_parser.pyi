"""Compiled from src/text/_parser.pyx."""

import numpy as np
from numpy.typing import NDArray

from fastsmo._checks.typing import Floats

class RowError(ValueError): ...

def parse_rows(
    text: bytes, n_leading: int, first_line: int = 1
) -> tuple[Floats, tuple[Floats, NDArray[np.int32], NDArray[np.int64]], NDArray[np.int64]]: ...
