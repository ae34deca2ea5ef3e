"""For SVMs that must be shown their training rows alone: one split's rows, after a pipeline's earlier steps."""

from copy import copy
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, indexable

from fastsmo._checks.inputs import count_rows
from fastsmo._estimators.kernel_svm import KernelSVM
from fastsmo._kernels.kernels import KERNELS
from fastsmo._selection.paths import unless_refused
from fastsmo._selection.trials import Job, Split, Trial, svm_of


def needs_own_rows(candidate: Any) -> bool:
    """A kernel function may adapt to its rows. With an indefinite kernel, rounding could change the local optimum."""
    if type(candidate) is Pipeline:
        return True
    return isinstance(candidate, KernelSVM) and not _is_semidefinite(candidate) and candidate.kernel != "precomputed"


def _is_semidefinite(svm: Any) -> bool:
    is_named = isinstance(svm, KernelSVM) and isinstance(svm.kernel, str) and svm.kernel in KERNELS
    return is_named and isinstance(svm.coef0, Real) and KERNELS[svm.kernel](coef0=float(svm.coef0)).semidefinite


class Steps:
    """Fits the earlier steps, if there are any. `job` and `split` are what that leaves for the trials' SVMs."""

    def __init__(self, given: Job, trials: list[Trial]) -> None:
        self.given = given
        self.given_split = split = trials[0].split
        self.candidate = candidate = clone(trials[0].candidate)
        X, y, weights = given.training_set(candidate, split)
        steps = candidate.steps[:-1] if type(candidate) is Pipeline else []
        self.transformers = [step for _, step in steps if step is not None and step != "passthrough"]
        for step in self.transformers:
            X = step.fit_transform(X, y) if hasattr(step, "fit_transform") else step.fit(X, y).transform(X)
        X, y = indexable(X, y)
        n_rows = count_rows(X)
        n_test = 0
        # The rows to be scored, as the SVM sees them. If a step refuses them, each scorer will report that.
        calls_user = given.wanted is None or given.wanted.calls_user
        self.sides = None if calls_user else unless_refused(self._transformed_sides)
        need_no_model = all(
            _is_semidefinite(svm) and given.methods(svm) for svm in {svm_of(t.candidate) for t in trials}
        )
        if steps and need_no_model and self.sides and y is not None and _can_stack(X, *self.sides):
            # The held-out rows join the Gram matrix, with no weight and a borrowed target.
            n_test = self.sides[0].shape[0]
            X = sp.vstack([X, self.sides[0]], "csr") if sp.issparse(X) else np.concatenate([X, self.sides[0]])
            y = _safe_indexing(y, np.append(np.arange(n_rows), np.zeros(n_test, np.intp)))
            weights = None if weights is None else np.append(weights, np.zeros(n_test))
        self.job = replace(given, X=X, sample_weight=weights, wanted=given.wanted if n_test else None)
        self.split = Split(np.arange(n_rows), np.arange(n_rows, n_rows + n_test), y, split.number)

    def _transformed_sides(self) -> list[Any]:
        """The training rows are transformed anew, since `transform` need not repeat what `fit_transform` gave."""
        sides = self.given.sides(self.candidate, self.given_split)
        for step in self.transformers:
            sides = [step.transform(rows) for rows in sides]
        return sides

    def scored(self, svm: Any) -> tuple[Any, list[Any]]:
        """What a scorer is given for this fitted SVM: an estimator, and the rows of each side."""
        if self.sides:
            return svm, self.sides
        model = svm
        if type(self.candidate) is Pipeline:
            model = copy(self.candidate)
            model.steps = [*model.steps[:-1], (model.steps[-1][0], svm)]
        return model, self.given.sides(model, self.given_split)


def _can_stack(X: Any, X_test: Any, *others: Any) -> bool:
    are_tables = (type(X) is type(X_test) is np.ndarray) or (sp.issparse(X) and sp.issparse(X_test))
    return are_tables and not others and X.ndim == 2 and X.shape[1:] == X_test.shape[1:] and X.dtype == X_test.dtype
