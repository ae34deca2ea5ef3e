"""The parameters and attributes that the searches, wrappers and cross-validation functions share, written once."""

from functools import partial

from fastsmo._checks.docstrings import entries_of, shared_docs

_TEXT = """
estimator : estimator
    The model, which is cloned for each fit. fastsmo's estimators share their work. Any other runs as it
    does in scikit-learn.
X : array-like or sparse matrix of shape (n_samples, n_features)
    Whatever the estimator takes.
y : array-like of shape (n_samples,) or None
    The labels or targets.
groups : array-like of shape (n_samples,)
    Each row's group, for a splitter such as `GroupKFold`.
scoring : str, callable, list, dict or None
    A metric's name, or a function ``scoring(model, X, y)``. None is the estimator's own `score`. Searches and
    `cross_validate` also take several. Names are quickest, since the usual ones need no model to be built.
cv : int, splitter, iterable or None
    A number of folds, which are stratified for a classifier; any scikit-learn splitter; or pairs of training
    and held-out indices. None is five folds.
refit : bool, str or callable
    Whether to fit the best candidate on all the rows. With several metrics, the name of the one to go by.
    A function gets `cv_results_`, and returns the best index.
n_jobs : int or None
    With a fastsmo estimator, threads: the larger of this and the estimator's own, or every core if neither is
    set. No result depends on it. Otherwise it counts joblib's workers.
verbose : int
    With a fastsmo estimator, 1 shows a progress bar. More prints scikit-learn's lines, and shares less.
params : dict or None
    Arguments for the estimator's `fit`, such as `sample_weight`, or metadata to route.
pre_dispatch : int or str
    How many fits joblib may queue, where it runs them.
error_score : float or "raise"
    The score of a fit that fails, which also gives a `FitFailedWarning`. "raise" lets its error through.
return_train_score : bool
    Also score each fit on its own training rows.
cv_results_ : dict of ndarray
    A table with a row for each candidate: its parameters, each split's scores, their means and ranks, and times.
best_index_ : int
    The best candidate's row there. Of several that tie, it is the first.
best_params_ : dict
    Its parameters.
best_score_ : float
    Its mean held-out score.
best_estimator_ : estimator
    It, fitted on all the rows. The search predicts with this model.
refit_time_ : float
    The seconds that this last fit took.
n_splits_ : int
    The number of splits.
scorer_ : callable or dict
    The scorer, or each metric's by name.
multimetric_ : bool
    Whether there are several metrics.
estimators_ : list
    The fitted model of each class or output. They share their support vectors in memory and in pickles.
"""
job_docs = partial(shared_docs, own=entries_of(_TEXT))
