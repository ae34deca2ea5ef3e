"""A linear model on raw columns, in the only arrays that scikit-learn's kernel estimators have.

Float64 cannot sum such a model's support vectors to w, so each output's w is one more vector, with a coefficient of 1.
The true ones stay beside it, for code that reads `support_` and for audit(). Their coefficients are scaled by a power
of two, which loses no digit, and is so small that they add nothing to an output.
"""

from types import SimpleNamespace
from typing import Any

import numpy as np
import scipy.sparse as sp

from fastsmo._model.model import Model
from fastsmo._model.record import portable

MUTE = 2.0**-700  # kernel values stay under 2⁵⁰⁰
LARGEST_MUTED = 2.0**-550


def with_w_beside(model: Model) -> Model:
    """An equal model that LIBSVM can evaluate: this one itself, if it can."""
    planes = portable(model)
    if planes is model or not len(model.support):
        return planes
    classes = np.arange(len(model.counts))
    order = np.argsort(np.append(classes.repeat(model.counts), classes.repeat(planes.counts)), kind="stable")
    support = np.append(model.support, model.support[:1].repeat(len(planes.support)))  # each vector must name a row
    parts = [model.vectors.astype(np.float64), planes.vectors]
    vectors = sp.vstack(list(map(sp.csr_array, parts)), "csr") if any(map(sp.issparse, parts)) else np.vstack(parts)
    coef = np.hstack([MUTE * model.coef, planes.coef]).take(order, axis=1)
    counts = model.counts + planes.counts
    return Model(model.kernel, support[order], vectors[order], counts, coef, model.intercept, model.n_features)


def without_w_beside(estimator: Any) -> Any:
    """What audit() reads of an estimator that holds such arrays. Any other is returned as it is."""
    if not (getattr(estimator, "kernel", None) == "linear" and hasattr(estimator, "_dual_coef_")):
        return estimator
    coef = estimator.dual_coef_.toarray() if sp.issparse(estimator.dual_coef_) else estimator.dual_coef_
    sizes = np.abs(coef).max(axis=0)
    muted = sizes < LARGEST_MUTED
    if not muted.any() or sizes[~muted].tolist() != [1] * len(estimator.intercept_):
        return estimator
    true = {
        "support_": estimator.support_[muted],
        "support_vectors_": estimator.support_vectors_[muted],
        "dual_coef_": coef[:, muted] / MUTE,
        "coef_": estimator.coef_,
        "_impl": estimator._impl,
    }
    return SimpleNamespace(**vars(estimator) | true)
