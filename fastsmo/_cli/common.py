"""What several commands do with their files and scores."""

import math
import os
import sys
from argparse import Namespace

import numpy as np
import scipy.sparse as sp

from fastsmo._checks.typing import Floats, Matrix
from fastsmo._files.atomic import require_writable
from fastsmo._files.libsvm_data import Table
from fastsmo._model.listed import dense_if_full

SMALL_JOB = 1e7  # rows times entries; under this, finding out how many cores there are costs more than they save


def require_safe_output(output: str, *inputs: str) -> None:
    """Before the work, so that a slip in a name costs neither a long fit nor an input file."""
    require_writable(output)
    if os.path.isfile(output) and any(os.path.samefile(output, path) for path in inputs):
        raise ValueError(f"{output}: the output would overwrite an input. Give it another name.")


def shows_progress(options: Namespace) -> bool:
    return not options.quiet and sys.stderr.isatty()


def n_jobs(options: Namespace, work: float) -> int | None:
    return options.threads or (1 if work < SMALL_JOB else None)


def features(table: Table) -> Matrix:
    return dense_if_full(table.X) if sp.issparse(table.X) else table.X


def kernel_values(table: Table, needed: int | None = None) -> Floats:
    """Indices 1 to `needed`, or all. LIBSVM reads them by position, so none may be left out."""
    needed = table.X.shape[1] - 1 if needed is None else needed
    values = table.X[:, 1 : needed + 1]
    short = np.flatnonzero((np.diff(values.indptr) if sp.issparse(values) else values.shape[1]) < needed)
    if len(short):
        raise ValueError(
            f"{table.where(short[0])}: a row of a precomputed kernel needs every index "
            f"from 1 to {needed}, even where the value is 0."
        )
    return values.toarray() if sp.issparse(values) else values


def regression_scores(predictions: Floats, y: Floats) -> dict[str, float]:
    with np.errstate(all="ignore"):
        error = np.square(predictions - y).sum() / len(y)
        correlation = math.nan  # a constant has none, and LIBSVM prints nan for it
        if (y != y[0]).any() and (predictions != predictions[0]).any():
            # In units of their ranges, so that no product overflows.
            ours, theirs = ((values - values.mean()) / np.ptp(values) for values in (predictions, y))
            correlation = (ours @ theirs) ** 2 / ((ours @ ours) * (theirs @ theirs))
    return {"Mean squared error": error, "Squared correlation coefficient": correlation}
