"""A kernel model's predictions, from the arrays that its estimator holds.

Nothing is kept between calls, so it does not matter who fitted the estimator, or what has been done to it since.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import scipy.sparse as sp

from fastsmo._checks.inputs import as_matrix
from fastsmo._checks.state import describe_matrix
from fastsmo._checks.threads import thread_count
from fastsmo._checks.typing import Floats, Matrix
from fastsmo._engine._runtime import Team
from fastsmo._model.model import Model
from fastsmo._model.predictors import HARMLESS_ROUNDING, Hardware
from fastsmo._model.probabilities import coupled_probabilities
from fastsmo._model.record import SVM_TYPES
from fastsmo._patch.log import logger

LEAST_ROWS = 4  # on fewer, LIBSVM is done before we have packed the support vectors
LEAST_WORK = 200_000  # rows × the cost of one, in features; under this, it is done before we have started
KERNEL_COST = 30  # of one kernel value, beyond its features


@dataclass(frozen=True)
class Held:
    """What scikit-learn hands to LIBSVM for a prediction."""

    vectors: Matrix
    counts: np.ndarray
    coef: Floats
    intercept: Floats
    prob_a: Floats
    prob_b: Floats
    svm_type: int
    kernel: str
    degree: int
    gamma: float
    coef0: float

    @property
    def has_classes(self) -> bool:
        return SVM_TYPES[self.svm_type].endswith("svc")

    def model(self) -> Model:
        """Checked as a stored model is, since the estimator's owner may have changed its arrays."""
        count, width = self.vectors.shape
        counts = self.counts if self.has_classes else np.array([count])
        state = {
            "kernel": self.kernel,
            "gamma": self.gamma,
            "degree": self.degree,
            "coef0": self.coef0,
            "n_features": width,
            "support": np.arange(count),
            "counts": counts,
            "vectors": describe_matrix(self.vectors),
            "coef": self.coef.reshape(-1, count),
            "intercept": self.intercept,
        }
        return Model.restore(state, len(counts), count)


Method = Callable[[Held, Matrix, Hardware], Floats]


def outputs(held: Held, X: Matrix, hardware: Hardware) -> Floats:
    return held.model().decision(X, hardware)


def labels(held: Held, X: Matrix, hardware: Hardware) -> Floats:
    if SVM_TYPES[held.svm_type].endswith("svr"):
        return outputs(held, X, hardware).ravel()
    winners = held.model().winners(X, hardware).astype(np.float64)
    return winners if held.has_classes else 1 - 2 * winners


def probabilities(held: Held, X: Matrix, hardware: Hardware) -> Floats:
    sigmoids = np.array([held.prob_a, held.prob_b])
    # scikit-learn couples even two classes, which moves their probabilities by up to 0.005.
    finish = partial(coupled_probabilities, sigmoids=sigmoids, sweep=np.arange(len(held.counts)))
    return held.model().decision(X, hardware, finish)


def predict_with(method: Method, held: Held, X: Matrix) -> Floats | None:
    """None if the prediction is left to LIBSVM."""
    if not _pays(held, X.shape[0]):
        logger.debug("Prediction of %d rows: scikit-learn ran it, as it has few kernel values to compute", X.shape[0])
        return None
    try:
        result = method(held, as_matrix(X, finite=False), Hardware(Team(thread_count(None))))
    except ValueError as error:
        logger.debug("Prediction of %d rows: scikit-learn ran it, as fastsmo refuses it: %s", X.shape[0], error)
        return None
    logger.debug("Prediction of %d rows: fastsmo ran it", X.shape[0])
    return result


def _pays(held: Held, n_rows: int) -> bool:
    count = held.vectors.shape[0]
    if held.kernel == "precomputed" or not count:
        return False
    values = held.vectors.data if sp.issparse(held.vectors) else held.vectors.ravel()
    if n_rows >= LEAST_ROWS and n_rows * (len(values) + KERNEL_COST * count) >= LEAST_WORK:
        return True
    if held.kernel != "linear":
        return False
    # LIBSVM's sums lose digits on raw columns, and a row's answer must not depend on how many come with it.
    size_of_terms = np.square(values).sum() / count * np.abs(held.coef).sum()
    return bool(np.finfo(float).eps * size_of_terms > HARMLESS_ROUNDING)
