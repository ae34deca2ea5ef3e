"""What each public class learns in a fit, as plain values. Both `save` and pickles store this.

The keys are part of the stored formats (docs/formats.md): they stay as they are when the classes change.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fastsmo._checks.inputs import integer, number
from fastsmo._engine._batch import STATUSES
from fastsmo._model.state import (
    State,
    array,
    describe_model,
    describe_report,
    floats,
    indices,
    restore_classes,
    restore_model,
    restore_report,
)

VERSION = 1


def require_known_version(version: int) -> None:
    if integer("the format version", version, 1) > VERSION:
        raise ValueError(
            f"it was written in format version {version} by a newer fastsmo, "
            f"and this one reads up to version {VERSION}. Upgrade fastsmo."
        )


class Form(NamedTuple):
    witness: str  # an attribute that only a fitted object has
    attributes: frozenset[str]  # all that the state stands for
    describe: Callable[[Any], State]
    restore: Callable[[Any, State], None]


def _describe_columns(estimator: Any) -> State:
    return {
        "n_features_in": getattr(estimator, "n_features_in_", None),
        "feature_names_in": getattr(estimator, "feature_names_in_", None),
    }


def _restore_columns(estimator: Any, state: State) -> None:
    if state["n_features_in"] is not None:
        estimator.n_features_in_ = integer("n_features_in", state["n_features_in"], 1)
    if state["feature_names_in"] is not None:
        estimator.feature_names_in_ = array(state, "feature_names_in", (state["n_features_in"],), "OU")


def _describe_svm(svm: Any) -> State:
    return _describe_columns(svm) | {
        "model": describe_model(svm._model),
        "certificate": describe_report(svm.kkt_),
        "C": svm._fitted_C,
        "n_iter": np.atleast_1d(svm.n_iter_),
        "fit_status": svm.fit_status_,
        "shape_fit": [int(length) for length in svm.shape_fit_],
    }


def _restore_svm(svm: Any, state: State, classes: np.ndarray | None = None) -> None:
    shape = tuple(integer("shape_fit", length, 0) for length in state["shape_fit"])
    model = restore_model(state["model"], 1 if classes is None else len(classes), shape[0])
    if state["n_features_in"] not in (None, model.n_features):
        raise ValueError("n_features_in is not the model's number of features.")
    n_outputs, certificate = len(model.intercept), state["certificate"]
    report = None if certificate is None else restore_report(certificate, n_outputs, classes)
    steps = indices(state, "n_iter", n_outputs, 2**31).astype(np.int32)
    _restore_columns(svm, state)
    svm._adopt(model, report, steps, integer("fit_status", state["fit_status"], 0, 1), shape)
    svm._fitted_C = number("C", state["C"], 0, inclusive="high")


def _describe_classifier(svc: Any) -> State:
    return _describe_svm(svc) | {"classes": svc.classes_, "class_weight": svc.class_weight_, "sigmoids": svc._platt}


def _restore_classifier(svc: Any, state: State) -> None:
    svc.classes_ = restore_classes(state)
    svc.class_weight_ = floats(state, "class_weight", (len(svc.classes_),))
    _restore_svm(svc, state, svc.classes_)
    svc._platt = None if state["sigmoids"] is None else floats(state, "sigmoids", (2, len(svc._model.intercept)))


def _describe_fit(fit: Any) -> State:
    return {
        "model": describe_model(fit._model),
        "certificate": describe_report(fit.kkt),
        "classes": fit.classes,
        "alpha": fit.alpha,
        "status": fit.status,
        "n_iter": fit.n_iter,
        "n_jobs": fit._n_jobs,
    }


def _restore_fit(fit: Any, state: State) -> None:
    # The length of alpha, unlike a bare count of rows, cannot claim more memory than the file takes.
    classes, n_rows = restore_classes(state), len(floats(state, "alpha", (None,)))
    if len(classes) != 2 or state["status"] not in STATUSES:
        raise ValueError("a result of solve needs two classes and a known status.")
    vars(fit).update(
        classes=classes,
        kkt=restore_report(state["certificate"], 1, None),
        status=state["status"],
        n_iter=integer("n_iter", state["n_iter"], 0),
        _model=restore_model(state["model"], 2, n_rows),
        _n_rows=n_rows,
        _n_jobs=state["n_jobs"],
    )


QP_RESULTS = ("alpha", "b", "objective", "violation", "status", "n_iter")


def _describe_qp(result: Any) -> State:
    return {key: getattr(result, key) for key in QP_RESULTS}


def _restore_qp(result: Any, state: State) -> None:
    if state["status"] not in STATUSES:
        raise ValueError("a result of solve_qp needs a known status.")
    vars(result).update({key: float(state[key]) for key in ("b", "objective", "violation")})
    alpha, n_iter = floats(state, "alpha", (None,)), integer("n_iter", state["n_iter"], 0)
    vars(result).update(alpha=alpha, status=state["status"], n_iter=n_iter)


SEARCH_RESULTS = (
    "classes",
    "cv_results",
    "n_splits",
    "fold_violations",
    "best_index",
    "best_score",
    "best_params",
    "best_estimator",
    "refit_time",
)


def _describe_search(search: Any) -> State:
    return _describe_columns(search) | {key: getattr(search, f"{key}_", None) for key in SEARCH_RESULTS}


def _restore_search(search: Any, state: State) -> None:
    from fastsmo._estimators.classifiers import SVC

    classes, n_candidates = restore_classes(state), len(state["cv_results"]["params"])
    if any(len(column) != n_candidates for column in state["cv_results"].values()):
        raise ValueError("the columns of cv_results differ in length.")
    array(state, "fold_violations", (n_candidates, integer("n_splits", state["n_splits"], 1)), "f")
    if state["best_index"] is not None:
        integer("best_index", state["best_index"], 0, n_candidates - 1)
    best = state["best_estimator"]
    if best is not None and not (isinstance(best, SVC) and len(best.classes_) == len(classes)):
        raise ValueError("best_estimator is not an SVC with the search's classes.")
    _restore_columns(search, state)
    vars(search).update({f"{key}_": state[key] for key in SEARCH_RESULTS if state[key] is not None})


COLUMNS = frozenset({"n_features_in_", "feature_names_in_"})
SVM_ATTRIBUTES = COLUMNS | {"_model", "_fitted_C", "kkt_", "fit_status_", "shape_fit_", "n_iter_"}
SVM_ATTRIBUTES |= {"support_", "n_support_", "support_vectors_", "dual_coef_", "intercept_"}
FIT_ATTRIBUTES = frozenset({"classes", "kkt", "status", "n_iter", "alpha", "_model", "_n_rows", "_n_jobs"})

SVM = Form("_model", SVM_ATTRIBUTES, _describe_svm, _restore_svm)
CLASSIFIER = Form(
    "_model", SVM_ATTRIBUTES | {"classes_", "class_weight_", "_platt"}, _describe_classifier, _restore_classifier
)
SEARCH = Form("cv_results_", COLUMNS | {f"{key}_" for key in SEARCH_RESULTS}, _describe_search, _restore_search)
FORMS = {
    "SVC": CLASSIFIER,
    "NuSVC": CLASSIFIER,
    "SVR": SVM,
    "NuSVR": SVM,
    "OneClassSVM": SVM,
    "SVCCV": SEARCH,
    "Fit": Form("_model", FIT_ATTRIBUTES, _describe_fit, _restore_fit),
    "QPResult": Form("alpha", frozenset(QP_RESULTS), _describe_qp, _restore_qp),
}
RESULTS = ("Fit", "QPResult")  # the rest are estimators, which have parameters


def public_class(name: str) -> Any:
    import fastsmo

    if name not in FORMS:
        raise ValueError(f"fastsmo stores no class called {name!r}. A newer version may.")
    return getattr(fastsmo, name)


def public_base(kind: type) -> type | None:
    """The stored class of ours that this one is, or derives from."""
    return next(
        (base for base in kind.__mro__ if base.__name__ in FORMS and base.__module__.startswith("fastsmo.")), None
    )
