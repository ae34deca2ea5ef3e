"""Many fits whose models are all kept, and share their support vectors."""

from collections.abc import Callable
from functools import partial

from fastsmo._checks.settings import Settings
from fastsmo._kernels.data import Data
from fastsmo._training.folds import Folds, expect_folds, train_folds
from fastsmo._training.formulations import Formulation
from fastsmo._training.solutions import Solutions, Trained, pool_of


def train_outputs(
    data: Data,
    formulation: Formulation,
    folds: Folds,
    settings: Settings,
    count: Callable[[int], object],
    noun: str,
    repeats: float = 1,
) -> list[tuple[Trained, Callable[[], Solutions]]]:
    """Each fit's model, and a way to its solutions alone. The first failure is raised, with a note on which it is."""
    expect_folds(data, folds, repeats)
    runs = []
    for first, solutions in train_folds(data, formulation, folds, settings):
        if isinstance(solutions, ValueError):
            solutions.add_note(f"This arose in {noun} {first}.")
            raise solutions
        runs.append(solutions)
        count(len(solutions.samples))
    pool = pool_of(data, runs) if len(folds) > 1 else None
    return [(run.trained(fit, 0, pool), partial(run.of_fit, fit)) for run in runs for fit in range(len(run.samples))]
