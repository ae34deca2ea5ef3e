"""Builds a fitted scikit-learn estimator from one of ours, by setting the private attributes that its predict reads."""

import copy
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn import svm

from fastsmo._checks.typing import Floats, Matrix
from fastsmo._checks.warn import warn
from fastsmo._estimators.base import as_csr
from fastsmo._estimators.pairwise import equivalent_function
from fastsmo._kernels.kernels import Function
from fastsmo._model.model import Model
from fastsmo._model.record import portable

SHARED_ATTRIBUTES = (
    "classes_",
    "class_weight_",
    "feature_names_in_",
    "fit_status_",
    "intercept_",
    "n_features_in_",
    "n_iter_",
    "nu_",
    "offset_",
    "shape_fit_",
    "support_",
    "support_vectors_",
)


def export_kernel_svm(ours: Any) -> Any:
    model = portable(ours._model)
    theirs = getattr(svm, ours._sklearn_name)()
    _copy_parameters(ours, theirs)
    for name in SHARED_ATTRIBUTES:
        if hasattr(ours, name):
            setattr(theirs, name, copy.deepcopy(getattr(ours, name)))
    if model is not ours._model:
        theirs.support_ = (model.support % ours.shape_fit_[0]).astype(np.int32)  # pairs may outnumber the rows
        theirs.support_vectors_ = as_csr(model.vectors.copy()) if sp.issparse(model.vectors) else model.vectors.copy()

    # The private coefficients have LIBSVM's signs, as a Model's do.
    theirs._sparse = sp.issparse(ours.support_vectors_)
    theirs._gamma = model.kernel.gamma
    theirs._intercept_ = np.array(model.intercept)
    theirs._dual_coef_ = np.array(model.coef, order="C")
    if theirs._sparse:
        vectors = theirs.support_vectors_
        vectors.indices = vectors.indices.astype(np.int32)
        vectors.indptr = vectors.indptr.astype(np.int32)
        theirs._dual_coef_ = _with_stored_zeros(theirs._dual_coef_, type(vectors))
    theirs.dual_coef_ = -theirs._dual_coef_ if len(model.counts) == 2 else theirs._dual_coef_
    theirs._n_support = np.resize(model.counts, max(len(model.counts), 2)).astype(np.int32)  # LIBSVM keeps two
    theirs._num_iter = np.array(ours.n_iter_, np.int32, ndmin=1)
    if isinstance(model.kernel, Function):
        theirs._BaseLibSVM__Xfit = model.vectors
    elif model.kernel.libsvm_name is None:
        _hold_as_function(model, theirs)
    _copy_probabilities(ours, theirs)
    return theirs


def export_linear_svm(ours: Any) -> Any:
    theirs = unfitted_linear_svm(ours)
    for name in ("classes_", "coef_", "intercept_", "n_iter_", "n_features_in_", "feature_names_in_"):
        if hasattr(ours, name):
            setattr(theirs, name, copy.deepcopy(getattr(ours, name)))
    return theirs


def unfitted_linear_svm(ours: Any) -> Any:
    """With our parameters, in the forms that LIBLINEAR can fit."""
    theirs = getattr(svm, ours._sklearn_name)()
    theirs.set_params(**{name: copy.deepcopy(getattr(ours, name)) for name in theirs.get_params()})
    if theirs.max_iter in (None, -1):
        theirs.max_iter = 2**31 - 1
    if not (theirs.dual or ours._is_squared()):
        theirs.dual = "auto"
    return theirs


def _hold_as_function(model: Model, theirs: Any) -> None:
    """scikit-learn calls a function on its training rows, so the support vectors stand for those."""
    theirs.kernel = equivalent_function(model.kernel)
    theirs._BaseLibSVM__Xfit = model.vectors.astype(np.float64)
    theirs.support_ = np.arange(len(model.support), dtype=np.int32)
    theirs.support_vectors_ = np.empty((0, 0))
    theirs.shape_fit_ = model.vectors.shape
    theirs._sparse = False
    theirs._dual_coef_ = np.array(model.coef, order="C")
    theirs.dual_coef_ = -theirs._dual_coef_ if len(model.counts) == 2 else theirs._dual_coef_


def _copy_parameters(ours: Any, theirs: Any) -> None:
    names = theirs.get_params().keys() & ours.get_params().keys() - {"probability"}
    theirs.set_params(**{name: copy.copy(getattr(ours, name)) for name in names - {"kernel"}})
    # scikit-learn predicts from these parameters, which may have been set anew since our fit.
    kernel = ours._model.kernel
    theirs.set_params(kernel=kernel.argument, degree=kernel.degree, coef0=kernel.coef0)
    if theirs.max_iter is None:
        theirs.max_iter = -1


def _copy_probabilities(ours: Any, theirs: Any) -> None:
    wanted = hasattr(ours, "predict_proba") and ours._platt is not None
    held = wanted and "probability" in theirs.get_params()
    if wanted and not held:
        warn("This scikit-learn's SVMs cannot hold probabilities, so the exported model has no predict_proba.")
    if held:
        theirs.probability = True
    theirs._effective_probability = held
    theirs._probA, theirs._probB = np.array(ours._platt, order="C") if held else np.empty((2, 0))


def _with_stored_zeros(table: Floats, container: Any) -> Matrix:
    """CSR that stores every entry, because LIBSVM reads its `data` as the dense table."""
    n_rows, n_columns = table.shape
    parts = table.ravel(), np.tile(np.arange(n_columns), n_rows), np.arange(n_rows + 1) * n_columns
    return container(parts, shape=table.shape)
