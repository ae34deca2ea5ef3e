"""Stands in for `sklearn.svm._liblinear`. Only fits come here: scikit-learn predicts by one matrix product."""

from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.svm import _liblinear

from fastsmo._checks.typing import Floats, Matrix
from fastsmo._estimators.linear import LinearSVC, LinearSVR
from fastsmo._patch.attempt import attempt, verbosity

CRAMMER_SINGER = 4
# By LIBLINEAR's numbers for its solvers. The others are LogisticRegression's.
ESTIMATORS: dict[int, Any] = {
    1: partial(LinearSVC, loss="squared_hinge"),
    2: partial(LinearSVC, loss="squared_hinge"),
    3: partial(LinearSVC, loss="hinge"),
    CRAMMER_SINGER: partial(LinearSVC, multi_class="crammer_singer"),
    5: partial(LinearSVC, penalty="l1"),
    11: partial(LinearSVR, loss="squared_epsilon_insensitive"),
    12: partial(LinearSVR, loss="squared_epsilon_insensitive"),
    13: partial(LinearSVR, loss="epsilon_insensitive"),
}


def set_verbosity_wrap(level: int) -> None:
    verbosity.set(level)
    _liblinear.set_verbosity_wrap(level)


def train_wrap(*arguments: Any) -> tuple[Floats, np.ndarray]:
    return _fit(*arguments) or _liblinear.train_wrap(*arguments)


def _fit(
    X: Matrix,
    y: Floats,
    is_sparse: bool,
    solver: int,
    tol: float,
    bias: float,
    C: float,
    class_weight: Floats,
    max_iter: int,
    random_seed: int,
    epsilon: float,
    sample_weight: Floats,
) -> tuple[Floats, np.ndarray] | None:
    """The planes and the iterations, or None. A positive `bias` is a constant feature, whose weights come last."""
    if solver not in ESTIMATORS:
        return None
    ours = ESTIMATORS[solver](C=C, tol=tol, max_iter=max_iter, fit_intercept=bias > 0, verbose=verbosity.get())
    if bias > 0:
        ours.intercept_scaling = bias
    if isinstance(ours, LinearSVR):
        ours.epsilon = epsilon
    elif (class_weight != 1).any():
        ours.class_weight = dict(enumerate(class_weight))
    if not attempt(ours, X, y, sample_weight):
        return None

    planes = ours.coef_.toarray() if sp.issparse(ours.coef_) else np.atleast_2d(ours.coef_)
    if bias > 0:
        planes = np.column_stack([planes, ours.intercept_ / bias])
    if solver == CRAMMER_SINGER and len(planes) == 1:  # scikit-learn takes the difference of two classes' planes
        planes = planes * [[-0.5], [0.5]]
    return np.asfortranarray(planes), np.array([ours.n_iter_], np.int32)
