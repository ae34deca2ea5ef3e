"""scikit-learn's cross-validation functions, with the work of their fits shared."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.model_selection import StratifiedKFold, check_cv
from sklearn.model_selection import cross_val_predict as their_cross_val_predict
from sklearn.model_selection import cross_val_score as their_cross_val_score
from sklearn.model_selection import cross_validate as their_cross_validate
from sklearn.model_selection import permutation_test_score as their_permutation_test_score
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, check_random_state, indexable

from fastsmo._checks.inputs import count_rows
from fastsmo._checks.typing import Floats, Indices
from fastsmo._estimators.tensors import takes_tensors
from fastsmo._selection.job import Job, score_tables
from fastsmo._selection.listed import is_count, is_listed, is_usual_scoring, scope_for
from fastsmo._selection.metrics import Predictions, Scores
from fastsmo._selection.trials import Outcome, Split, warn_if_any_short

ROWS_AT_A_TIME = 1 << 23  # over the splits in hand, each of which has indices of its own
LEAST_SPLITS = 32
METHODS = ("predict", "decision_function", "predict_proba", "predict_log_proba")


@takes_tensors
def cross_validate(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    scoring: Any = None,
    cv: Any = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    params: dict[str, Any] | None = None,
    pre_dispatch: int | str = "2*n_jobs",
    return_train_score: bool = False,
    return_estimator: bool = False,
    return_indices: bool = False,
    error_score: Any = np.nan,
) -> dict[str, Any]:
    """scikit-learn's cross_validate, with its arguments and results. Its fits share their work."""
    given = dict(locals())
    are_flags = all(isinstance(flag, bool) for flag in (return_train_score, return_estimator, return_indices))
    if not (_is_listed(given) and are_flags and is_usual_scoring(scoring, error_score, several=True)):
        return _in_scope(their_cross_validate, given)

    X, y = indexable(X, y)
    splits: Iterable[Any] = check_cv(cv, y, classifier=is_classifier(estimator)).split(X, y, groups=groups)
    splits = list(splits) if return_indices else splits
    scores = Scores(estimator, scoring, error_score)
    job = Job(X, _weights(params), scores, n_jobs, error_score, return_train_score, return_estimator)
    outcomes = _run(job, estimator, (Split(train, test, y) for train, test in splits), verbose)
    tables = score_tables(outcomes, job)

    results: dict[str, Any] = {
        "fit_time": np.array([outcome.fit_time for outcome in outcomes]),
        "score_time": np.array([outcome.score_time for outcome in outcomes]),
    }
    if return_estimator:
        results["estimator"] = [clone(estimator) if outcome.error else outcome.model for outcome in outcomes]
    if return_indices:
        results["indices"] = dict(zip(("train", "test"), zip(*splits, strict=True), strict=True))
    for name in tables[0]:
        results |= {f"{side}_{name}": table[name] for side, table in zip(("test", "train"), tables, strict=False)}
    return results


@takes_tensors
def cross_val_score(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    scoring: Any = None,
    cv: Any = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    params: dict[str, Any] | None = None,
    pre_dispatch: int | str = "2*n_jobs",
    error_score: Any = np.nan,
) -> Floats:
    """scikit-learn's cross_val_score, with its arguments and results. Its fits share their work."""
    given = dict(locals())
    if not (_is_listed(given) and is_usual_scoring(scoring, error_score, several=False)):
        return _in_scope(their_cross_val_score, given)
    given["scoring"] = None if scoring is None else {"score": scoring}
    return cross_validate(**given)["test_score"]


@takes_tensors
def cross_val_predict(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    cv: Any = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    params: dict[str, Any] | None = None,
    pre_dispatch: int | str = "2*n_jobs",
    method: str = "predict",
) -> np.ndarray:
    """scikit-learn's cross_val_predict, with its arguments and results. Its fits share their work."""
    given = dict(locals())
    if not (_is_listed(given) and isinstance(method, str) and method in METHODS and hasattr(estimator, method)):
        return _in_scope(their_cross_val_predict, given)

    X, y = indexable(X, y)
    splits = list(check_cv(cv, y, classifier=is_classifier(estimator)).split(X, y, groups=groups))
    held_out = np.concatenate([test for _, test in splits])
    is_usual = np.array_equal(np.sort(held_out), np.arange(count_rows(X)))
    if method != "predict" and y is not None:  # as in scikit-learn, the fits then see each class as its index
        classes, y = np.unique(y, return_inverse=True)
        by_pair = len(classes) > 2 and getattr(estimator, "decision_function_shape", None) == "ovo"
        is_usual &= is_classifier(estimator) and not by_pair
        is_usual &= all(np.bincount(y[train], minlength=len(classes)).all() for train, _ in splits)
    if not is_usual:
        return _in_scope(their_cross_val_predict, given | {"cv": splits})

    job = Job(X, _weights(params), Predictions(method), n_jobs)
    outcomes = _run(job, estimator, (Split(train, test, y) for train, test in splits), verbose)
    return np.concatenate([outcome.answers[0] for outcome in outcomes])[held_out.argsort()]


@takes_tensors
def permutation_test_score(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    groups: Any = None,
    cv: Any = None,
    n_permutations: int = 100,
    n_jobs: int | None = None,
    random_state: Any = 0,
    verbose: int = 0,
    scoring: Any = None,
    params: dict[str, Any] | None = None,
) -> tuple[float, Floats, float]:
    """scikit-learn's permutation_test_score, with its arguments and results. Its fits share their work."""
    given = dict(locals())
    is_usual = y is not None and is_count(n_permutations, 1)
    if not (_is_listed(given) and is_usual and is_usual_scoring(scoring, several=False)):
        return _in_scope(their_permutation_test_score, given)

    X, y, groups = indexable(X, y, groups)
    splitter = _PermutedSplits(check_cv(cv, y, classifier=is_classifier(estimator)), X, groups)
    targets = chain([y], islice(_permutations(y, groups, check_random_state(random_state)), n_permutations))
    counts = []  # of each permutation's splits

    def splits() -> Iterator[Split]:
        for permuted in targets:
            counts.append(0)
            for train, test in splitter.split(permuted):
                counts[-1] += 1
                yield Split(train, test, permuted)

    job = Job(X, _weights(params), Scores(estimator, scoring and {"score": scoring}), n_jobs)
    by_split = iter([outcome.answers[0]["score"] for outcome in _run(job, estimator, splits(), verbose)])
    means = np.array([np.array(list(islice(by_split, count))).mean() for count in counts])
    return means[0], means[1:], (np.count_nonzero(means[1:] >= means[0]) + 1) / (n_permutations + 1)


for _tool in (cross_validate, cross_val_score, cross_val_predict, permutation_test_score):
    _tool.__module__ = "fastsmo"  # where pickles find it


def _is_listed(given: dict[str, Any]) -> bool:
    """With one candidate, a pipeline's folds have nothing to share but what a scope finds."""
    params = given["params"]
    if type(given["estimator"]) is Pipeline or not (
        params is None or isinstance(params, dict) and "groups" not in params
    ):
        return False
    metadata = (params or {}) | ({} if given["groups"] is None else {"groups": given["groups"]})
    return is_listed(given["estimator"], given["X"], given["y"], metadata, given["n_jobs"], given["verbose"])


def _in_scope(tool: Any, given: dict[str, Any]) -> Any:
    with scope_for(given["estimator"], given["X"]):
        return tool(**given)


def _weights(params: dict[str, Any] | None) -> Any:
    return (params or {}).get("sample_weight")


def _run(job: Job, estimator: Any, splits: Iterator[Split], verbose: int) -> list[Outcome]:
    count = max(ROWS_AT_A_TIME // count_rows(job.X), LEAST_SPLITS)
    outcomes: list[Outcome] = []
    while some := list(islice(splits, count)):
        outcomes += [trial.outcome for trial in job.run([estimator], some, verbose) if trial.outcome]
    if not outcomes:
        raise ValueError("No fits were performed. Was the CV iterator empty?")
    warn_if_any_short(estimator, outcomes)
    return outcomes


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


class _PermutedSplits:
    """The caller's splits of each permuted y.

    StratifiedKFold takes longer than a small fit. Unshuffled, it gives a row its fold by its rank within its class,
    so one call serves every permutation whose classes first appear in the same order.
    """

    def __init__(self, cv: Any, X: Any, groups: Any) -> None:
        self.cv = cv
        self.X = X
        self.groups = groups
        self.folds_by_rank: dict[bytes, Indices] = {}

    def split(self, y: Any) -> Iterator[tuple[Indices, Indices]]:
        if type(self.cv) is not StratifiedKFold or self.cv.shuffle:
            yield from self.cv.split(self.X, y, groups=self.groups)
            return
        ranked, folds = np.asarray(y).argsort(kind="stable"), np.empty(len(y), np.intp)
        labels = np.asarray(y)[ranked]
        appearance = ranked[np.append(True, labels[1:] != labels[:-1])].argsort().tobytes()
        if appearance not in self.folds_by_rank:
            if len(self.folds_by_rank) * len(y) > ROWS_AT_A_TIME:  # many classes have too many orders
                self.folds_by_rank.clear()
            for fold, (_, test) in enumerate(self.cv.split(self.X, y, groups=self.groups)):
                folds[test] = fold
            self.folds_by_rank[appearance] = folds[ranked]
        folds[ranked] = self.folds_by_rank[appearance]
        for fold in range(self.cv.n_splits):
            yield (folds != fold).nonzero()[0], (folds == fold).nonzero()[0]
