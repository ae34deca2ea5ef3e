"""A kernel model's fit, from LIBSVM's arguments to its results."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from fastsmo._checks.typing import Floats, Matrix
from fastsmo._estimators.base import as_csr
from fastsmo._estimators.classifiers import SVC, NuSVC
from fastsmo._estimators.one_class import OneClassSVM
from fastsmo._estimators.regressors import SVR, NuSVR
from fastsmo._model.listed import dense_if_full
from fastsmo._model.w_vectors import with_w_beside
from fastsmo._patch.attempt import attempt, verbosity
from fastsmo._patch.log import logger

ESTIMATORS: tuple[Any, ...] = SVC, NuSVC, OneClassSVM, SVR, NuSVR  # by LIBSVM's svm_type


class Fitted(NamedTuple):
    """In the order, types and signs of scikit-learn's dense LIBSVM."""

    support: np.ndarray
    vectors: Matrix
    counts: np.ndarray
    coef: Floats
    intercept: Floats
    prob_a: Floats
    prob_b: Floats
    status: int
    steps: np.ndarray


def fit_kernel_model(
    X: Matrix, y: Floats, svm_type: int, sample_weight: Floats, class_weight: Floats, random_seed: int, **given: Any
) -> Fitted | None:
    """None if the fit is left to LIBSVM. y holds the indices of classes, or a regression's targets."""
    kind = ESTIMATORS[svm_type]
    given["random_state"] = random_seed
    given["verbose"] = bool(verbosity.get())
    if kind is SVC and (class_weight != 1).any():  # LIBSVM's ν-SVC ignores them
        given["class_weight"] = dict(enumerate(class_weight))
    ours = kind(**{name: given[name] for name in kind._get_param_names() if name in given})
    # Rows that are not very sparse are quicker dense, and then give the dense fit's bits, as they do in LIBSVM.
    if not attempt(ours, dense_if_full(X) if sp.issparse(X) else X, y, sample_weight):
        return None

    model = with_w_beside(ours._model)
    if model is not ours._model:
        logger.info("Its columns are so large that support_vectors_ holds w too, and dual_coef_ gives w all the weight")
    vectors = ours.support_vectors_ if model is ours._model else model.vectors
    if sp.issparse(X):
        vectors = as_csr(vectors)
        vectors.indices = vectors.indices.astype(np.int32, copy=False)
        vectors.indptr = vectors.indptr.astype(np.int32, copy=False)
    return Fitted(
        support=model.support.astype(np.int32),
        vectors=vectors,
        counts=np.resize(model.counts, max(len(model.counts), 2)).astype(np.int32),  # LIBSVM keeps at least two
        coef=np.array(model.coef, order="C"),
        intercept=np.array(model.intercept),
        prob_a=np.array(getattr(ours, "probA_", ()), np.float64),
        prob_b=np.array(getattr(ours, "probB_", ()), np.float64),
        status=ours.fit_status_,
        steps=np.array(ours.n_iter_, np.int32, ndmin=1),
    )
