"""Builds one of our estimators from one of scikit-learn's: the inverse of export.py.

A fitted one is restated in the stored form, so it gets the same checks as a file. scikit-learn predicts from
private attributes, so those are what is read.
"""

from copy import copy, deepcopy
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn import svm

from fastsmo._checks.inputs import as_matrix, take_rows
from fastsmo._checks.state import State, describe_matrix
from fastsmo._checks.stored import copy_requests
from fastsmo._checks.typing import Floats
from fastsmo._checks.warn import warn
from fastsmo._estimators.classifiers import SVC, NuSVC
from fastsmo._estimators.linear import LinearSVC, LinearSVR
from fastsmo._estimators.one_class import OneClassSVM
from fastsmo._estimators.pairwise import name_of_function
from fastsmo._estimators.regressors import SVR, NuSVR
from fastsmo._model.planes import as_planes

# By scikit-learn's class.
COUNTERPARTS: dict[type, Any] = {
    getattr(svm, kind._sklearn_name): kind for kind in (SVC, NuSVC, SVR, NuSVR, OneClassSVM, LinearSVC, LinearSVR)
}


def adopt(theirs: Any) -> Any:
    """Our estimator with the parameters of one of scikit-learn's seven, or of a subclass, and its fit if it has one.

    The two share no array. They do share a kernel function and its training samples.
    """
    if _lost_a_class(theirs):  # as in a bootstrap sample, which must not stop the rest of an ensemble from converting
        warn(
            f"This {type(theirs).__name__} was not converted: a class had no weight in its fit, and scikit-learn then "
            "mislabels the others. Refit it with fastsmo."
        )
        return deepcopy(theirs)
    theirs = _with_named_kernel(theirs)
    ours = next(COUNTERPARTS[kind] for kind in type(theirs).__mro__ if kind in COUNTERPARTS)()
    for name in ours._get_param_names():
        if name in vars(theirs):
            value = vars(theirs)[name]
            setattr(ours, name, value if callable(value) else deepcopy(value))
    if getattr(ours, "probability", None) == "deprecated":
        ours.probability = False
    copy_requests(theirs, ours)
    if "intercept_" in vars(theirs):
        is_linear = isinstance(ours, LinearSVC | LinearSVR)
        try:
            ours._restore(_shared_state(theirs) | (_linear_state if is_linear else _kernel_state)(theirs))
        except ValueError as error:
            raise ValueError(f"Cannot convert this {type(theirs).__name__}: {error}") from None
        ours.kkt_ = None
    return ours


def _lost_a_class(theirs: Any) -> bool:
    """Whether a class had no weight in its fit. scikit-learn then drops it, and shifts the labels after it."""
    return 0 < len(vars(theirs).get("_n_support", ())) < len(vars(theirs).get("classes_", ()))


def _with_named_kernel(theirs: Any) -> Any:
    """to_sklearn gives a kernel that scikit-learn lacks as a function. This undoes that, in a shallow copy."""
    name = name_of_function(theirs.kernel, theirs._gamma) if "_BaseLibSVM__Xfit" in vars(theirs) else None
    if name is None:
        return theirs
    named = copy(theirs)
    named.kernel = name
    named.support_vectors_ = take_rows(theirs._BaseLibSVM__Xfit, theirs.support_)
    return named


def _shared_state(theirs: Any) -> State:
    names = "classes", "class_weight", "n_features_in", "feature_names_in"
    return {name: deepcopy(getattr(theirs, f"{name}_", None)) for name in names} | {"certificate": None}


def _linear_state(theirs: Any) -> State:
    coef = as_planes(theirs.coef_).copy()
    return {
        "coef": describe_matrix(as_matrix(coef, "coef_")),
        "width": coef.shape[1],
        "intercept": np.array(theirs.intercept_, np.float64),
        "n_iter": int(getattr(theirs, "n_iter_", 0)),
    }


def _kernel_state(theirs: Any) -> State:
    has_sigmoids = len(getattr(theirs, "_probA", ())) > 0
    return {
        "model": _model_state(theirs) | {"couples_two": has_sigmoids},
        "sigmoids": np.array([theirs._probA, theirs._probB]) if has_sigmoids else None,
        "C": theirs.C or 1.0,  # it is 0 in the models that have no C
        "n_iter": np.array(theirs.n_iter_, np.intp, ndmin=1),
        "fit_status": theirs.fit_status_,
        "shape_fit": theirs.shape_fit_,
        "nu_by_pair": deepcopy(getattr(theirs, "nu_", None)),  # to_sklearn keeps it
    }


def _model_state(theirs: Any) -> State:
    has_classes = hasattr(theirs, "classes_")
    has_features = not callable(theirs.kernel) and theirs.kernel != "precomputed"
    if has_features:
        vectors = theirs.support_vectors_.copy()
        vectors = describe_matrix(as_matrix(vectors, "support_vectors_") if len(theirs.support_) else vectors)
    else:
        vectors = theirs._BaseLibSVM__Xfit if callable(theirs.kernel) else np.empty((0, 0))
    return {
        "kernel": theirs.kernel,
        "gamma": theirs._gamma,
        "degree": theirs.degree,
        "coef0": theirs.coef0,
        "n_features": theirs.shape_fit_[1 if has_features else 0],
        "support": np.array(theirs.support_, np.intp),
        "counts": np.array(theirs._n_support if has_classes else [len(theirs.support_)], np.intp),
        "vectors": vectors,
        "coef": _dense(theirs._dual_coef_),
        "intercept": np.array(theirs._intercept_),
        "libsvm_order": None,
    }


def _dense(table: Any) -> Floats:
    return table.toarray() if sp.issparse(table) else np.array(table)
