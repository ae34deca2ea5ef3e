"""compress(): a model with far fewer vectors, that predicts nearly as the original does."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import is_regressor
from sklearn.pipeline import Pipeline
from sklearn.utils import check_random_state
from tqdm.auto import tqdm

from fastsmo._checks.inputs import flag, integer, number, require_finite
from fastsmo._checks.typing import Matrix
from fastsmo._checks.warn import warn
from fastsmo._estimators.base import Estimator
from fastsmo._estimators.classifiers import NuSVC
from fastsmo._estimators.kernel_svm import KernelSVM
from fastsmo._model.listed import ListedModel, same_width
from fastsmo._model.model import Compression, Model
from fastsmo._model.pairs import class_scores
from fastsmo._model.predictors import Hardware
from fastsmo._training.agreement import HeldOut, Judge, LabelJudge, ValueJudge, Verdict
from fastsmo._training.reduction import (
    Progress,
    Search,
    empty_set,
    rows_to_fit,
    split_rows,
    threads_for_blocks,
)

LEAST_GAIN = 2  # a smaller one is not worth an approximation
LEAST_ROWS = 10
QUIET_SECONDS = 2


def compress(
    model: Any,
    X: Any,
    *,
    agreement: float = 0.995,
    n_vectors: int | None = None,
    random_state: Any = 0,
    verbose: bool | None = None,
) -> Any:
    """A model of the same class with far fewer vectors, that agrees with `model` on rows like X.

    It is fitted to the model's own outputs on some rows of X, and judged on the others. If it would keep over half of
    the vectors, a warning says so, and the result keeps them all.

    Parameters
    ----------
    model : estimator
        A fitted `SVC`, `NuSVC`, `SVR`, `NuSVR` or `OneClassSVM` with a named kernel: bare, or at the end of a
        pipeline. Of a search, the best model is compressed and returned. `model` is not changed.
    X : array-like, sparse matrix or data frame
        Rows like those that it will be asked about, as `model.predict` takes them. The training rows will do.
    agreement : float, default=0.995
        The result is the smallest model found that gives the original's label on this share of the rows. For a
        regressor it is R², with the original's predictions as the truth.
    n_vectors : int or None, default=None
        A budget, in place of `agreement`: the result is the best model found with at most so many vectors.
    random_state : int, RandomState or None, default=0
        Divides the rows, and draws the vectors.
    verbose : bool or None, default=None
        Whether to show progress. By default it is shown once two seconds have passed.

    Returns
    -------
    estimator
        An ordinary model, but its `kkt_` is None. The SVM's `compression_` has `n_original`, `n_vectors`, the
        `agreement` that was measured, and `n_judged`, the number of rows that it was measured on. At a row
        that is one of the original's support vectors, the peak of that vector's own term is left out of the
        comparison, since no new row meets it. `support_` just counts from 0.

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> import fastsmo
    >>> X, y = make_moons(5000, noise=0.3, random_state=0)
    >>> report = fastsmo.compress(fastsmo.SVC().fit(X, y), X).compression_
    >>> report.n_original > 20 * report.n_vectors, report.agreement >= 0.995
    (True, True)
    """
    allowed = 1 - number("agreement", agreement, 0, 1)
    budget = None if n_vectors is None else integer("n_vectors", n_vectors, 1)
    verbose = None if verbose is None else flag("verbose", verbose)
    return _compress(model, X, allowed, budget, check_random_state(random_state), verbose)


def _compress(model: Any, X: Any, *options: Any) -> Any:
    if isinstance(model, KernelSVM):
        return _compress_svm(model, X, *options)
    if isinstance(model, Pipeline):
        name, last = model.steps[-1]
        smaller = _compress(last, model[:-1].transform(X) if len(model) > 1 else X, *options)
        return deepcopy(model, {id(last): smaller})
    if hasattr(model, "best_estimator_"):
        return _compress(model.best_estimator_, X, *options)
    advice = ""
    if hasattr(model, "refit"):
        advice = " It has no best model: fit it, with refit=True."
    elif type(model).__name__.startswith("LinearSV"):
        advice = " It holds only its weights, so it has no vectors to lose."
    elif not isinstance(model, Estimator) and type(model).__module__.startswith("sklearn.svm."):
        advice = " Convert it first, with from_sklearn."
    raise TypeError(
        f"compress takes fastsmo's kernel estimators, bare or ending a pipeline, not {type(model).__name__}.{advice}"
    )


def _compress_svm(
    svm: KernelSVM, X: Any, allowed: float, budget: int | None, random: np.random.RandomState, verbose: bool | None
) -> KernelSVM:
    original, X = _model_and_rows(svm, X)
    hardware = Hardware(svm._hardware().team)
    n_original = len(original.support)
    wanted = rows_to_fit(original, budget)
    fitted, held = split_rows(original, X, wanted, random)
    most = n_original // LEAST_GAIN if budget is None else budget
    judge = _judge_for(svm, original, held, allowed, hardware)
    found = None
    if original.kernel.is_linear and len(original.intercept) <= min(most, n_original - 1):
        planes = original.with_w_as_vectors()
        found = planes, judge.verdict(planes)
    elif 0 < most < n_original:
        with threads_for_blocks(hardware.team.threads) as spread, _progress(n_original, verbose) as progress:
            vectors = empty_set(original, fitted, wanted, not is_regressor(svm), hardware, spread, random)
            search = Search(vectors, judge, random, progress)
            found = search.smallest(most) if budget is None else search.best(budget)
            if found is not None:
                progress(len(found[0].support), found[1])
    if found is None and budget is None:
        warn(
            f"compress found no model with at most half of the {n_original:,} vectors that reaches an agreement of "
            f"{1 - allowed:g} on {len(held.places):,} held-out rows, so the result keeps them all. "
            "Try a lower agreement, a budget of n_vectors, or more rows."
        )
    smaller, verdict = found or (original, Verdict(1.0, 0.0))
    report = Compression(n_original, len(smaller.support), verdict.agreement, len(held.places))
    arrays = {name: getattr(smaller, name) for name in ("support", "counts", "coef", "held_w")}
    return _with_model(svm, replace(original, source=smaller.vectors, **arrays, compression=report))


def _model_and_rows(svm: KernelSVM, X: Any) -> tuple[Model, Matrix]:
    svm._require_fitted()
    model = svm._model
    if not model.kernel.has_features:
        raise ValueError("compress needs a named kernel, not a precomputed one or a function.")
    X = svm._samples(X)
    require_finite("X", X)
    if X.shape[0] < LEAST_ROWS:
        raise ValueError(f"X has {X.shape[0]} rows, too few to fit to some and judge on the rest. Pass thousands.")
    return same_width(model, X) if isinstance(model, ListedModel) else (model, X)


def _judge_for(svm: Any, model: Model, held: HeldOut, allowed: float, hardware: Hardware) -> Judge:
    if is_regressor(svm):
        return ValueJudge(model, held, allowed, hardware)
    n_classes = len(model.counts)
    if n_classes > 2 and svm.break_ties:
        return LabelJudge(model, held, allowed, hardware, lambda outputs: class_scores(outputs, n_classes).argmax(1))
    return LabelJudge(model, held, allowed, hardware, model.vote)


@contextmanager
def _progress(n_original: int, verbose: bool | None) -> Iterator[Progress]:
    if verbose is False:
        yield lambda size, verdict: None
        return

    def show(size: int, verdict: Verdict) -> None:
        bar.set_postfix_str(f"{size:,} of {n_original:,} vectors, agreement {verdict.agreement:.2%}", refresh=False)
        bar.update()

    delay = 0 if verbose else QUIET_SECONDS
    with tqdm(desc="fastsmo", bar_format="{desc}: {elapsed}{postfix}", delay=delay, miniters=1) as bar:
        yield show


def _with_model(svm: Any, model: Model) -> KernelSVM:
    """A copy of the estimator that shares no array with it."""
    result = object.__new__(type(svm))  # copy() would first work out the certificate's objectives, at a fit's cost
    vars(result).update(vars(svm))
    result._adopt(
        model, None, np.atleast_1d(svm.n_iter_).astype(np.int32), svm.fit_status_, svm.shape_fit_, svm._fitted_C
    )
    if isinstance(result, NuSVC):
        result.nu_ = svm.nu_
    return deepcopy(result)
