"""OneVsRestClassifier and MultiOutputRegressor, whose outputs share the kernel and then their support vectors."""

from copy import copy
from typing import Any, Self
from weakref import WeakKeyDictionary

import numpy as np
from sklearn import multiclass, multioutput
from sklearn.base import is_outlier_detector
from sklearn.preprocessing import LabelBinarizer
from sklearn.utils import check_array
from sklearn.utils.metaestimators import available_if

from fastsmo._checks.inputs import count_rows
from fastsmo._checks.typing import Floats
from fastsmo._engine._outputs import sparse_outputs
from fastsmo._engine._runtime import Team
from fastsmo._estimators.base import all_or_nothing
from fastsmo._estimators.kernel_svm import KernelSVM
from fastsmo._estimators.tensors import ScoresTensors, takes_tensors
from fastsmo._model.model import Model, Pool, Share
from fastsmo._model.predictors import Predictor, make_predictor
from fastsmo._model.probabilities import probabilities
from fastsmo._selection.docstrings import job_docs
from fastsmo._selection.job import run_here
from fastsmo._selection.listed import has_callbacks, is_listed, is_unwrapped, scope_for
from fastsmo._selection.metrics import Responses
from fastsmo._selection.trials import Job, Split, Trial, copy_columns, threads_for, warn_if_any_short
from fastsmo._training.progress import fit_counter

# By the first of some models: the others, and their joint predictor. No pickle or copy of an estimator holds it.
_joint: WeakKeyDictionary[Model, tuple[list[Model], Predictor]] = WeakKeyDictionary()


def _estimators_have(method: str) -> Any:
    return available_if(lambda self: bool(getattr(getattr(self, "estimators_", [self.estimator])[0], method)))


@job_docs
class OneVsRestClassifier(ScoresTensors, multiclass.OneVsRestClassifier):
    """One model for each class against all the others, or for each of several labels.

    It is scikit-learn's class. With a fastsmo kernel model, the classes share their kernel work and their memory.

    Parameters
    ----------
    {estimator, n_jobs, verbose}

    Attributes
    ----------
    {estimators_}
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    n_classes_ : int
        Their number.
    multilabel_ : bool
        Whether a row may have several labels.
    label_binarizer_ : LabelBinarizer
        Turns labels into a column for each class, and back.
    {n_features_in_, feature_names_in_}

    Examples
    --------
    >>> from fastsmo import SVC, OneVsRestClassifier
    >>> model = OneVsRestClassifier(SVC()).fit([[0], [1], [5], [6], [10], [11]], ["a", "a", "b", "b", "c", "c"])
    >>> model.predict([[5.5]]).tolist()
    ['b']
    """

    __module__ = "fastsmo"  # where pickles find it

    @takes_tensors
    def fit(self, X: Any, y: Any, **fit_params: Any) -> Self:
        """As in scikit-learn. If it fails or is interrupted, the estimator stays as it was."""
        with all_or_nothing(self):
            if not fit_params and _is_listed(self, super().fit, X, {}):
                binarizer = LabelBinarizer(sparse_output=True)
                members = binarizer.fit_transform(y).tocsc()
                sizes = np.diff(members.indptr)
                n_rows = count_rows(X)
                # scikit-learn has an estimator of its own for a label that is constant.
                if members.shape[0] == n_rows and len(sizes) > 1 and 0 < sizes.min() <= sizes.max() < n_rows:
                    self.label_binarizer_ = binarizer
                    self.classes_ = binarizer.classes_
                    return _fit_outputs(self, X, list(members.T.astype(np.int8).toarray()), None)
            with scope_for(self.estimator, X):
                return super().fit(X, y, **fit_params)

    def predict(self, X: Any) -> Any:
        """The class with the largest decision value or, for several labels, those with positive ones."""
        return super(OneVsRestClassifier, self._answering(X)).predict(X)

    @_estimators_have("decision_function")
    def decision_function(self, X: Any) -> Floats:
        """Each class's decision value."""
        return super(OneVsRestClassifier, self._answering(X)).decision_function(X)

    @_estimators_have("predict_proba")
    def predict_proba(self, X: Any) -> Floats:
        """Each class's probability."""
        return super(OneVsRestClassifier, self._answering(X, with_probabilities=True)).predict_proba(X)

    def _answering(self, X: Any, with_probabilities: bool = False) -> Self:
        """A copy whose estimators already know their responses to X, from one pass over the support vectors."""
        answering = copy(self)
        estimators = list(getattr(self, "estimators_", ()))
        for k, output in _pooled_outputs(estimators, X, self.n_jobs).items():
            svm = estimators[k]
            responses = {"predict": output}
            if hasattr(svm, "classes_"):
                responses = {"decision_function": 0.0 - output}
            if with_probabilities and svm._platt is None:
                return self
            if with_probabilities:
                responses["predict_proba"] = probabilities(output[None], svm._platt, 2)
            estimators[k] = Responses(svm, getattr(svm, "classes_", None), responses)
            answering.estimators_ = estimators
        return answering


@job_docs
class MultiOutputRegressor(ScoresTensors, multioutput.MultiOutputRegressor):
    """One regression for each column of y.

    It is scikit-learn's class. With a fastsmo kernel model, the outputs share their kernel work and their memory.

    Parameters
    ----------
    {estimator, n_jobs}

    Attributes
    ----------
    {estimators_, n_features_in_, feature_names_in_}

    Examples
    --------
    >>> from fastsmo import SVR, MultiOutputRegressor
    >>> model = MultiOutputRegressor(SVR(C=100, epsilon=0)).fit([[0], [1], [2]], [[0, 9], [1, 8], [2, 7]])
    >>> model.predict([[1]]).round(1).tolist()
    [[1.0, 8.0]]
    """

    __module__ = "fastsmo"

    @takes_tensors
    def fit(self, X: Any, y: Any, sample_weight: Any = None, **fit_params: Any) -> Self:
        """As in scikit-learn. If it fails or is interrupted, the estimator stays as it was."""
        with all_or_nothing(self):
            metadata = fit_params | ({} if sample_weight is None else {"sample_weight": sample_weight})
            if not fit_params and _is_listed(self, super().fit, X, metadata) and np.ndim(y) == 2:
                targets = check_array(y, accept_sparse=False, dtype=None, input_name="y")
                if len(targets) == count_rows(X):
                    return _fit_outputs(self, X, list(targets.T), sample_weight)
            with scope_for(self.estimator, X):
                return super().fit(X, y, sample_weight, **fit_params)

    def predict(self, X: Any) -> Floats:
        """One column for each output."""
        estimators = getattr(self, "estimators_", [])
        are_regressors = not any(hasattr(svm, "classes_") for svm in estimators)
        outputs = _pooled_outputs(estimators, X, self.n_jobs) if are_regressors else {}
        return np.array(list(outputs.values())).T if 0 < len(outputs) == len(estimators) else super().predict(X)


def _is_listed(wrapper: Any, their_fit: Any, X: Any, metadata: dict[str, Any]) -> bool:
    svm = wrapper.estimator
    verbose = getattr(wrapper, "verbose", 0)
    if not isinstance(svm, KernelSVM) or is_outlier_detector(svm) or has_callbacks(wrapper):
        return False
    return is_unwrapped(their_fit) and is_listed(svm, X, None, metadata, wrapper.n_jobs, verbose)


def _fit_outputs(wrapper: Any, X: Any, columns: list[np.ndarray], sample_weight: Any) -> Any:
    """Give the wrapper a fitted estimator for each column of targets."""
    svm = wrapper.estimator
    every_row = np.arange(count_rows(X))
    trials = [Trial(svm, Split(every_row, every_row[:0], y, k)) for k, y in enumerate(columns)]
    job = Job(
        X, sample_weight, wrapper.n_jobs, pooled=True, explain=lambda t: f"This arose in output {t.split.number}."
    )
    with fit_counter(len(trials), getattr(wrapper, "verbose", 0) or svm.verbose) as count:
        trials, _ = run_here(job, trials, False, count)
    wrapper.estimators_ = [trial.model for trial in trials]
    if shares := [one._model.source for one in wrapper.estimators_ if isinstance(one._model.source, Share)]:
        _keep_used_rows(shares[0].pool, shares)
    copy_columns(wrapper.estimators_[0], wrapper)
    warn_if_any_short(trials, "outputs")
    return wrapper


def _keep_used_rows(pool: Pool, shares: list[Share]) -> None:
    """Until now the pool was the caller's X."""
    used = np.zeros(pool.vectors.shape[0], bool)
    for share in shares:
        used[share.places] = True
    places = used.cumsum() - 1
    for share in shares:
        share.places[:] = places[share.places]
    vars(pool).update(vars(Pool(pool.vectors[np.flatnonzero(used)])))


def _pooled_outputs(estimators: list[Any], X: Any, n_jobs: Any) -> dict[int, Floats]:
    """By index: the Model's output, for each estimator that still shares the first pool."""
    shares = {k: getattr(getattr(svm, "_model", None), "source", None) for k, svm in enumerate(estimators)}
    pools = {k: share.pool for k, share in shares.items() if isinstance(share, Share)}
    pools = {k: pool for k, pool in pools.items() if estimators[k]._model.held_w is None}
    members = [k for k, pool in pools.items() if pool.state is next(iter(pools.values())).state]
    if not members:
        return {}
    svm = estimators[members[0]]
    models = [estimators[k]._model for k in members]
    others, predictor = _joint.get(models[0], ([], None))
    if predictor is None or others != models[1:]:
        predictor = _joint_predictor(models)
        _joint[models[0]] = models[1:], predictor
    hardware = svm._hardware()._replace(team=Team(threads_for(svm, n_jobs)))
    return dict(zip(members, predictor.decision(svm._samples(X), hardware).T, strict=True))


def _joint_predictor(models: list[Model]) -> Predictor:
    first = models[0]
    orders = [model.source.places.argsort() for model in models]
    outputs = sparse_outputs(
        np.concatenate([model.coef[0, order] for model, order in zip(models, orders, strict=True)]),
        np.concatenate([model.source.places[order] for model, order in zip(models, orders, strict=True)]),
        np.cumsum([0, *map(len, orders)]),
    )
    vectors = first.source.pool.vectors
    intercept = np.concatenate([model.intercept for model in models])
    return make_predictor(first.kernel, vectors, np.arange(vectors.shape[0]), outputs, intercept, first.n_features)
