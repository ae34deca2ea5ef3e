"""Names for the kinds of array that the modules pass around."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Matrix: TypeAlias = Any  # what inputs.as_matrix returns: a C-ordered array or canonical CSR, of float32 or float64
Figures: TypeAlias = NDArray[Any]  # with the dtype _batch.FIGURES: one record a problem
