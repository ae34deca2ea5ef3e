"""Builds a fitted scikit-learn estimator from one of ours. Only this module uses scikit-learn's private names."""

import copy
import warnings
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn import svm

from fastsmo._checks.typing import Floats, Matrix

SHARED_ATTRIBUTES = (
    "classes_",
    "class_weight_",
    "feature_names_in_",
    "fit_status_",
    "intercept_",
    "n_features_in_",
    "n_iter_",
    "offset_",
    "shape_fit_",
    "support_",
    "support_vectors_",
)


def to_sklearn(ours: Any, class_name: str) -> Any:
    model, theirs = ours._model, getattr(svm, class_name)()
    _copy_parameters(ours, theirs)
    for name in SHARED_ATTRIBUTES:
        if hasattr(ours, name):
            setattr(theirs, name, copy.deepcopy(getattr(ours, name)))

    # The private coefficients have LIBSVM's signs, as a Model's do.
    theirs._sparse, theirs._gamma = sp.issparse(ours.support_vectors_), model.kernel.gamma
    theirs._intercept_, theirs._dual_coef_ = np.array(model.intercept), np.array(model.coef, order="C")
    if theirs._sparse:
        vectors = theirs.support_vectors_
        vectors.indices, vectors.indptr = vectors.indices.astype(np.int32), vectors.indptr.astype(np.int32)
        theirs._dual_coef_ = _with_stored_zeros(theirs._dual_coef_, type(vectors))
    theirs.dual_coef_ = -theirs._dual_coef_ if len(model.counts) == 2 else theirs._dual_coef_
    theirs._n_support = np.resize(model.counts, max(len(model.counts), 2)).astype(np.int32)  # LIBSVM keeps two
    theirs._num_iter = np.array(ours.n_iter_, np.int32, ndmin=1)
    if model.kernel.function is not None:
        theirs._BaseLibSVM__Xfit = model.vectors
    _copy_probabilities(ours, theirs)
    return theirs


def _copy_parameters(ours: Any, theirs: Any) -> None:
    names = theirs.get_params().keys() & ours.get_params().keys() - {"probability"}
    theirs.set_params(**{name: copy.copy(getattr(ours, name)) for name in names - {"kernel"}})
    # scikit-learn predicts from these parameters, which may have been set anew since our fit.
    kernel = ours._model.kernel
    theirs.set_params(kernel=kernel.function or kernel.name, degree=kernel.degree, coef0=kernel.coef0)
    if theirs.max_iter is None:
        theirs.max_iter = -1


def _copy_probabilities(ours: Any, theirs: Any) -> None:
    wanted = hasattr(ours, "predict_proba") and ours._platt is not None
    held = wanted and "probability" in theirs.get_params()
    if wanted and not held:
        warnings.warn(
            "This scikit-learn's SVMs cannot hold probabilities, so the exported model has no predict_proba.",
            stacklevel=4,
        )
    if held:
        theirs.probability = True
    theirs._effective_probability = held
    theirs._probA, theirs._probB = np.array(ours._platt, order="C") if held else np.empty((2, 0))


def _with_stored_zeros(table: Floats, container: Any) -> Matrix:
    """CSR that stores every entry, because LIBSVM reads its `data` as the dense table."""
    n_rows, n_columns = table.shape
    parts = table.ravel(), np.tile(np.arange(n_columns), n_rows), np.arange(n_rows + 1) * n_columns
    return container(parts, shape=table.shape)
