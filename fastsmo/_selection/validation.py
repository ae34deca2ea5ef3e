"""scikit-learn's cross-validation functions, with the work of their fits shared."""

import inspect
from collections.abc import Callable, Iterable, Iterator
from functools import wraps
from itertools import chain, islice
from types import SimpleNamespace
from typing import Any

import numpy as np
from sklearn import model_selection
from sklearn.base import clone, is_classifier
from sklearn.model_selection import StratifiedKFold, check_cv
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, check_random_state, indexable

from fastsmo._checks.inputs import count_rows
from fastsmo._checks.typing import Floats, Indices
from fastsmo._estimators.tensors import takes_tensors
from fastsmo._selection.docstrings import job_docs
from fastsmo._selection.job import run, score_tables
from fastsmo._selection.listed import SEVERAL, is_count, is_listed, is_usual_scoring, scope_for
from fastsmo._selection.metrics import Predictions, Scores
from fastsmo._selection.trials import Job, Split, Trial, warn_if_any_short

ROWS_AT_A_TIME = 1 << 23  # over the splits in hand, each of which has indices of its own
LEAST_SPLITS = 32
METHODS = ("predict", "decision_function", "predict_proba", "predict_log_proba")
# The arguments that the fast path knows. Another version of scikit-learn may have others.
KNOWN = {"estimator", "X", "y", "groups", "scoring", "cv", "n_jobs", "verbose", "params", "pre_dispatch", "error_score"}
FLAGS = {"return_train_score", "return_estimator", "return_indices"}
KNOWN |= FLAGS | {"method", "n_permutations", "random_state"}


def _fast_path(fast: Callable[[Any], Any]) -> Callable[..., Any]:
    """scikit-learn's function of the same name, in a scope. `fast` has the listed calls first, and may return None."""
    theirs = getattr(model_selection, fast.__name__)
    signature = inspect.signature(theirs)

    @takes_tensors
    @wraps(theirs, assigned=("__name__", "__qualname__"), updated=())
    def tool(*arguments: Any, **options: Any) -> Any:
        call = signature.bind(*arguments, **options)
        is_known = call.arguments.keys() <= KNOWN
        call.apply_defaults()
        given = SimpleNamespace(**call.arguments)
        if is_known and _is_listed(given):
            given.X, given.y, given.groups = indexable(given.X, given.y, given.groups)
            given.cv = check_cv(given.cv, given.y, classifier=is_classifier(given.estimator))
            if (found := fast(given)) is not None:
                return found
        with scope_for(given.estimator, given.X):
            return theirs(**vars(given))

    tool.__module__ = "fastsmo"  # where pickles find it
    tool.__doc__ = fast.__doc__
    return job_docs(tool)


def _is_listed(given: Any) -> bool:
    """With one candidate, a pipeline's folds have nothing to share but what a scope finds."""
    params = {} if given.params is None else given.params
    if type(given.estimator) is Pipeline or not isinstance(params, dict) or "groups" in params:
        return False
    if not all(isinstance(getattr(given, flag, False), bool) for flag in FLAGS):
        return False
    metadata = params | ({} if given.groups is None else {"groups": given.groups})
    is_usual = is_usual_scoring(getattr(given, "scoring", None), getattr(given, "error_score", "raise"))
    return is_usual and is_listed(given.estimator, given.X, given.y, metadata, given.n_jobs, given.verbose)


def _run(given: Any, splits: Iterable[tuple[Any, ...]], *options: Any, **named: Any) -> tuple[list[Trial], Job]:
    """Each split is its training rows, its held-out rows and, if it has one of its own, its y."""
    job = Job(given.X, (given.params or {}).get("sample_weight"), given.n_jobs, *options, **named)
    ahead = (Split(train, test, own[0] if own else given.y) for train, test, *own in splits)
    trials: list[Trial] = []
    while some := list(islice(ahead, max(ROWS_AT_A_TIME // count_rows(job.X), LEAST_SPLITS))):
        trials += run(job, {given.estimator: ()}, some, given.verbose)
    if not trials:
        raise ValueError("No fits were performed. Was the CV iterator empty?")
    warn_if_any_short(trials)
    return trials, job


@_fast_path
def cross_validate(given: Any) -> dict[str, Any]:
    """Score an estimator on each split, by one metric or several, and time it.

    It is scikit-learn's function, with the work of its fits shared.

    Parameters
    ----------
    {estimator, X, y, groups, scoring, cv, n_jobs, verbose, params, pre_dispatch, return_train_score}
    return_estimator : bool, default=False
        Also return each split's fitted model.
    return_indices : bool, default=False
        Also return each split's rows.
    {error_score}

    Returns
    -------
    dict
        By split: "fit_time", "score_time", and "test_score" or "test_<metric>" for each metric. If asked for, the
        same for the training rows, and "estimator" and "indices".

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> import fastsmo
    >>> X, y = load_iris(return_X_y=True)
    >>> sorted(fastsmo.cross_validate(fastsmo.SVC(), X, y, scoring=["accuracy", "f1_macro"]))
    ['fit_time', 'score_time', 'test_accuracy', 'test_f1_macro']
    """
    splits = given.cv.split(given.X, given.y, groups=given.groups)
    splits = list(splits) if given.return_indices else splits
    scores = Scores(given.estimator, given.scoring, given.error_score)
    trials, job = _run(given, splits, scores, given.error_score, given.return_train_score, given.return_estimator)
    tables = score_tables(trials, job)
    results: Any = {name: np.array([getattr(trial, name) for trial in trials]) for name in ("fit_time", "score_time")}
    if given.return_estimator:
        results["estimator"] = [clone(given.estimator) if trial.error else trial.model for trial in trials]
    if given.return_indices:
        results["indices"] = dict(zip(("train", "test"), zip(*splits, strict=True), strict=True))
    for name in tables[0]:
        results |= {f"{side}_{name}": table[name] for side, table in zip(("test", "train"), tables, strict=False)}
    return results


@_fast_path
def cross_val_score(given: Any) -> Floats | None:
    """Score an estimator on each split's held-out rows.

    It is scikit-learn's function, with the work of its fits shared.

    Parameters
    ----------
    {estimator, X, y, groups, scoring, cv, n_jobs, verbose, params, pre_dispatch, error_score}

    Returns
    -------
    ndarray of shape (n_splits,)

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> import fastsmo
    >>> X, y = load_iris(return_X_y=True)
    >>> print(fastsmo.cross_val_score(fastsmo.SVC(), X, y).mean().round(2))
    0.97
    """
    if isinstance(given.scoring, SEVERAL):
        return None
    splits = given.cv.split(given.X, given.y, groups=given.groups)
    scores = Scores(given.estimator, {"score": given.scoring}, given.error_score)
    return score_tables(*_run(given, splits, scores, given.error_score))[0]["score"]


@_fast_path
def cross_val_predict(given: Any) -> np.ndarray | None:
    """Predict each row with the model that did not train on it.

    It is scikit-learn's function, with the work of its fits shared.

    Parameters
    ----------
    {estimator, X, y, groups, cv, n_jobs, verbose, params, pre_dispatch}
    method : str, default="predict"
        Or "decision_function", "predict_proba" or "predict_log_proba".

    Returns
    -------
    ndarray of shape (n_samples, ...)
        In the order of X. The splits must hold out each row exactly once.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> import fastsmo
    >>> X, y = load_iris(return_X_y=True)
    >>> fastsmo.cross_val_predict(fastsmo.SVC(), X, y, method="decision_function").shape
    (150, 3)
    """
    estimator = given.estimator
    y = given.y
    method = given.method
    if not (isinstance(method, str) and method in METHODS and hasattr(estimator, method)):
        return None
    given.cv = list(given.cv.split(given.X, y, groups=given.groups))  # a random splitter is asked only once
    held_out = np.concatenate([test for _, test in given.cv])
    is_usual = np.array_equal(np.sort(held_out), np.arange(count_rows(given.X)))
    if method != "predict" and y is not None:  # as in scikit-learn, the fits then see each class as its index
        classes, y = np.unique(y, return_inverse=True)
        by_pair = len(classes) > 2 and getattr(estimator, "decision_function_shape", None) == "ovo"
        is_usual &= is_classifier(estimator) and not by_pair
        is_usual &= all(np.bincount(y[train], minlength=len(classes)).all() for train, _ in given.cv)
    if not is_usual:
        return None
    trials, _ = _run(given, ((*split, y) for split in given.cv), Predictions(method))
    return np.concatenate([trial.answers[0] for trial in trials])[held_out.argsort()]


@_fast_path
def permutation_test_score(given: Any) -> tuple[float, Floats, float] | None:
    """Test whether a cross-validated score is better than those of shuffled labels.

    It is scikit-learn's function, with the work of its fits shared.

    Parameters
    ----------
    {estimator, X, y}
    groups : array-like of shape (n_samples,), default=None
        Labels are shuffled within each group. The splitter gets them too.
    {cv}
    n_permutations : int, default=100
        The number of shuffles.
    random_state : int, RandomState or None, default=0
        Draws them, as it does in scikit-learn.
    {n_jobs, verbose, scoring, params}

    Returns
    -------
    score : float
        The mean score with the true labels.
    permutation_scores : ndarray of shape (n_permutations,)
        The same for each shuffle.
    pvalue : float
        The share of all these that are at least `score`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> import fastsmo
    >>> X, y = load_iris(return_X_y=True)
    >>> print(fastsmo.permutation_test_score(fastsmo.SVC(), X, y, n_permutations=99)[2])
    0.01
    """
    if given.y is None or not is_count(given.n_permutations, 1) or isinstance(given.scoring, SEVERAL):
        return None
    permutations = _permutations(given.y, given.groups, check_random_state(given.random_state))
    folds_by_rank: dict[bytes, Indices] = {}
    counts = []  # of each permutation's splits

    def splits() -> Iterator[tuple[Any, ...]]:
        for y in chain([given.y], islice(permutations, given.n_permutations)):
            counts.append(0)
            for train, test in _splits_of_permuted(given, y, folds_by_rank):
                counts[-1] += 1
                yield train, test, y

    trials, _ = _run(given, splits(), Scores(given.estimator, {"score": given.scoring}))
    scores = (trial.answers[0]["score"] for trial in trials)
    means = np.array([np.array(list(islice(scores, count))).mean() for count in counts])
    return means[0], means[1:], (np.count_nonzero(means[1:] >= means[0]) + 1) / (given.n_permutations + 1)


def _permutations(y: Any, groups: Any, random: np.random.RandomState) -> Iterator[Any]:
    """Within each group. A seed gives those that it gives scikit-learn."""
    members = (
        [np.arange(len(y))] if groups is None else [np.flatnonzero(np.asarray(groups) == g) for g in np.unique(groups)]
    )
    while True:
        order = np.empty(len(y), np.intp)
        for rows in members:
            order[rows] = random.permutation(rows)
        yield y[order] if type(y) is np.ndarray else _safe_indexing(y, order)


def _splits_of_permuted(given: Any, y: Any, folds_by_rank: dict[bytes, Indices]) -> Iterable[tuple[Indices, Indices]]:
    """StratifiedKFold takes longer than a small fit. Unshuffled, it gives a row its fold by its rank within its class.

    So one call serves every permutation whose classes first appear in the same order.
    """
    if type(given.cv) is not StratifiedKFold or given.cv.shuffle:
        return given.cv.split(given.X, y, groups=given.groups)
    ranked = np.asarray(y).argsort(kind="stable")
    folds = np.empty(len(y), np.intp)
    labels = np.asarray(y)[ranked]
    appearance = ranked[np.append(True, labels[1:] != labels[:-1])].argsort().tobytes()
    if appearance not in folds_by_rank:
        if len(folds_by_rank) * len(y) > ROWS_AT_A_TIME:  # many classes have too many orders
            folds_by_rank.clear()
        for fold, (_, test) in enumerate(given.cv.split(given.X, y, groups=given.groups)):
            folds[test] = fold
        folds_by_rank[appearance] = folds[ranked]
    folds[ranked] = folds_by_rank[appearance]
    return [((folds != fold).nonzero()[0], (folds == fold).nonzero()[0]) for fold in range(given.cv.n_splits)]
