"""Fits one kernel estimator to many targets on the same rows, and predicts them all in one pass."""

from copy import deepcopy
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from sklearn.base import clone, is_outlier_detector
from sklearn.utils import check_random_state

from fastsmo._checks.inputs import as_weights, count_rows
from fastsmo._checks.typing import Floats
from fastsmo._engine._outputs import sparse_outputs
from fastsmo._engine._runtime import Team
from fastsmo._estimators.kernel_svm import KernelSVM
from fastsmo._kernels.data import prepare
from fastsmo._kernels.kernels import resolve_kernel
from fastsmo._model.model import Model, Share
from fastsmo._model.predictors import Predictor, make_predictor
from fastsmo._selection.interception import Arguments
from fastsmo._selection.trials import copy_columns, svm_of, threads_for
from fastsmo._training.endings import warn_if_short
from fastsmo._training.folds import Folds
from fastsmo._training.outputs import train_outputs
from fastsmo._training.probability import FITS, calibrate
from fastsmo._training.progress import fit_counter

# By the first of some models: the others, and their joint predictor. No pickle or copy of an estimator holds it.
_joint: WeakKeyDictionary[Model, tuple[list[Model], Predictor]] = WeakKeyDictionary()


def fit_outputs(calls: list[Arguments], n_jobs: Any, verbose: Any) -> list[Any]:
    """A fitted estimator for each call. scikit-learn is left those of a constant label, for which it has its own."""
    first, fitted = calls[0], [None] * len(calls)
    svm, X = first["estimator"], first["X"]
    parameters = first.get("fit_params", {name: first[name] for name in first.keys() - {"estimator", "X", "y"}})
    if svm_of(svm) is not svm or not isinstance(svm, KernelSVM) or parameters.keys() - {"sample_weight"}:
        return fitted
    wanted = [k for k, call in enumerate(calls) if "classes" not in call or np.ptp(call["y"])]
    if len(wanted) > 1 and not is_outlier_detector(svm):
        ys, weights = [calls[k]["y"] for k in wanted], parameters.get("sample_weight")
        for k, model in zip(wanted, _fit_all(svm, X, ys, weights, n_jobs, verbose), strict=False):
            fitted[k] = model
    return fitted


def _fit_all(svm: Any, X: Any, ys: list[Any], sample_weight: Any, n_jobs: Any, verbose: Any) -> list[Any]:
    settings, formulation = replace(svm._settings(), threads=threads_for(svm, n_jobs)), svm._formulation()
    models = [clone(svm) for _ in ys]
    X = models[0]._samples(X, reset=True)
    n_rows, has_classes = count_rows(X), formulation.has_classes
    targets, weights = (
        [model._read_targets(y, n_rows) for model, y in zip(models, ys, strict=True)],
        as_weights(sample_weight, n_rows),
    )
    if has_classes and any(len(model.classes_) != 2 for model in models):
        return []
    costs = [
        weights * model.class_weight_[y] if has_classes else weights for model, y in zip(models, targets, strict=True)
    ]
    starts, rows, Cs = (
        n_rows * np.arange(len(ys) + 1),
        np.tile(np.arange(n_rows), len(ys)),
        np.full((len(ys), 1), svm._cost()),
    )
    folds = Folds(starts, rows, np.concatenate(costs), np.concatenate(targets), 2 if has_classes else None, Cs)
    kernel, calibrates = (
        resolve_kernel(X, svm.kernel, svm.gamma, svm.degree, svm.coef0, settings.team()),
        has_classes and svm._calibrates,
    )
    with prepare(X, kernel, settings) as data, fit_counter(len(ys), verbose or svm.verbose) as count:
        solved = train_outputs(data, formulation, folds, settings, count, "output", FITS if calibrates else 1)
        for model, (trained, alone) in zip(models, solved, strict=True):
            copy_columns(models[0], model)
            if calibrates:
                model._platt = calibrate(alone(), model.class_weight_, check_random_state(deepcopy(model.random_state)))
            model._adopt_trained(trained, getattr(X, "shape", (n_rows,)))
    warn_if_short(np.concatenate([trained.figures for trained, _ in solved]), settings.tol, "outputs")
    return models


def pooled_outputs(estimators: list[Any], X: Any, n_jobs: Any) -> dict[int, Floats]:
    """By index: the Model's output, for each estimator that still shares the first pool."""
    shares = {k: getattr(getattr(svm, "_model", None), "source", None) for k, svm in enumerate(estimators)}
    pools = {k: share.pool for k, share in shares.items() if isinstance(share, Share)}
    members = [k for k, pool in pools.items() if pool.state is next(iter(pools.values())).state]
    if not members:
        return {}
    svm, models = estimators[members[0]], [estimators[k]._model for k in members]
    others, predictor = _joint.get(models[0], ([], None))
    if predictor is None or others != models[1:]:
        predictor = _joint_predictor(models)
        _joint[models[0]] = models[1:], predictor
    hardware = svm._hardware()._replace(team=Team(threads_for(svm, n_jobs)))
    return dict(zip(members, predictor.decision(svm._samples(X), hardware).T, strict=True))


def _joint_predictor(models: list[Model]) -> Predictor:
    first, orders = models[0], [model.source.places.argsort() for model in models]
    outputs = sparse_outputs(
        np.concatenate([model.coef[0, order] for model, order in zip(models, orders, strict=True)]),
        np.concatenate([model.source.places[order] for model, order in zip(models, orders, strict=True)]),
        np.cumsum([0, *map(len, orders)]),
    )
    vectors, intercept = first.source.pool.vectors, np.concatenate([model.intercept for model in models])
    return make_predictor(first.kernel, vectors, np.arange(vectors.shape[0]), outputs, intercept, first.n_features)
