from typing import Any

import numpy as np

from fastsmo._gram import Gram
from fastsmo._problems import Problems
from fastsmo._runtime import Team
from fastsmo._settings import Settings
from fastsmo._typing import Figures, Floats

FIGURES: np.dtype[Any]
STATUSES: tuple[str, ...]

def solve_batch(gram: Gram, problems: Problems, settings: Settings, team: Team) -> tuple[Floats, Floats, Figures]: ...
def measure_batch(problems: Problems, beta: Floats, sums: Floats, levels: Floats) -> Figures: ...
