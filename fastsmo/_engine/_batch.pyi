from typing import Any

import numpy as np

from fastsmo._checks.settings import Settings
from fastsmo._checks.typing import Figures, Floats
from fastsmo._engine._gram import Gram
from fastsmo._engine._runtime import Team
from fastsmo._training.problems import Problems

FIGURES: np.dtype[Any]
STATUSES: tuple[str, ...]

def solve_batch(gram: Gram, problems: Problems, settings: Settings, team: Team) -> tuple[Floats, Floats, Figures]: ...
def measure_batch(problems: Problems, beta: Floats, sums: Floats, levels: Floats) -> Figures: ...
