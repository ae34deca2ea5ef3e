"""Fits a kernel model's trials on one Gram matrix, many paths to each call of the solver."""

from collections.abc import Hashable, Iterator
from copy import deepcopy
from dataclasses import replace
from functools import cache
from time import perf_counter
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import check_random_state

from fastsmo._checks.inputs import as_weights, count_rows
from fastsmo._checks.lazy import cached_property
from fastsmo._checks.typing import Floats, Indices
from fastsmo._engine._passes import row_moments
from fastsmo._engine._tables import MatrixGram
from fastsmo._estimators.base import class_weights
from fastsmo._kernels.data import Data, prepare
from fastsmo._kernels.given import is_asymmetric
from fastsmo._kernels.kernels import Function, resolve_kernel
from fastsmo._model.model import Pool
from fastsmo._selection.metrics import Responses, held_out_responses
from fastsmo._selection.paths import along_C, key_without, unless_refused
from fastsmo._selection.trials import Job, Trial, copy_columns, grouped
from fastsmo._training.folds import SEEDED_SHARE, Folds, end_to_end, train_folds
from fastsmo._training.probability import FITS, calibrate
from fastsmo._training.solutions import Solutions

BY_FIT = ("C", "gamma", "class_weight")  # the parameters that may differ within one call to the solver
ROWS_AT_A_TIME = 1 << 21  # so that no memory grows as candidates × folds × rows
SEEDED_AT_A_TIME = 32  # folds of nearly all the rows take their starts from each other, so they come at least so many
MANY_CLASSES = 32  # from here, a model's float32 votes are quicker than every pair's held-out outputs


class KernelPaths:
    def __init__(self, job: Job, trials: list[Trial]) -> None:
        self.job = job
        self.reader = reader = clone(trials[0].candidate)  # it learns X's columns, for every model
        self.X = reader._samples(job.X, reset=True)
        self.weights = as_weights(job.sample_weight, count_rows(self.X))
        self.kernel = resolve_kernel(self.X, reader.kernel, 0.0, reader.degree, reader.coef0)
        self._read: tuple[Any, Any, Any] | None = None  # the latest y, with its classes and targets
        self._gammas: dict[Hashable, float | None] = {}
        self.gamma_of = {trial: gamma for trial in trials if (gamma := self._gamma(trial)) is not None}
        kernel = replace(self.kernel, gamma=max(self.gamma_of.values(), default=0.0))  # the one that could overflow
        self.data: Data = prepare(self.X, kernel, job.settings_of(reader), zero_sum=reader._formulation().zero_sum)
        gram = None if kernel.has_features else self.data.gram()
        # A model would be asked about the very values that the caller gave, and not their symmetric part.
        self.has_test_values = not (isinstance(gram, MatrixGram) and is_asymmetric(gram))
        classes, targets = self._targets(trials[0].split.y)
        self.n_classes = 1 if classes is None else len(classes)
        # A class's rows stand together in a table, so that a pair reads no others.
        self.order = np.arange(len(self.weights)) if classes is None else targets.argsort(kind="stable")
        self.pool = (Pool(self.X), np.arange(len(self.weights))) if job.pooled and kernel.has_features else None

    def fit(self) -> Iterator[Trial]:
        """Each trial that it could fit, as it is fitted."""
        trials = list(self.gamma_of)
        data = self.data
        paths = along_C(trials, self._is_warm, lambda split: len(split.train) * max(self.n_classes - 1, 2))
        call_key = cache(lambda svm: (key_without(svm, BY_FIT), svm._cost() == np.inf))
        with data:
            if trials and self.kernel.semidefinite:  # otherwise a table's rounding could lead to another local optimum
                fits = sum((len(trial.split.train) / data.n_rows) ** 2 for trial in trials)
                gammas = np.array([*self.gamma_of.values()])
                data.expect(self.order, fits * (FITS if self._calibrates(self.reader) else 1), gammas)
            for call in grouped(paths, lambda path: (call_key(path[0].candidate), len(path))):
                is_seeded = 0 < len(call[0][0].split.test) <= SEEDED_SHARE * data.n_rows
                longest = max(len(path[0].split.train) for path in call)
                most = max(ROWS_AT_A_TIME // longest, SEEDED_AT_A_TIME if is_seeded else 1)
                length = -(-len(call) // -(-len(call) // most))  # as many runs, but of equal length
                for first in range(0, len(call), length):
                    yield from self._solve(call[first : first + length])

    def _is_warm(self, svm: Any) -> bool:
        """Where the answer depends on the start, each fit starts as it would alone."""
        return self.kernel.semidefinite and svm._settings().is_unlimited and not self._calibrates(svm)

    def _calibrates(self, svm: Any) -> bool:
        return getattr(svm, "_calibrates", False) and self.job.methods(svm) is None

    def _targets(self, y: Any) -> tuple[Any, Any]:
        """The classes, or None; and each row's target."""
        if self._read is None or self._read[0] is not y:
            if hasattr(self.reader, "class_weight"):
                self._read = y, *self.reader._read_labels(y, len(self.weights))
            else:
                self._read = y, None, self.reader._read_targets(y, len(self.weights))
        return self._read[1:]

    def _gamma(self, trial: Trial) -> float | None:
        """None if it is not valid."""
        gamma = trial.candidate.gamma
        train = trial.split.train
        by_rows = isinstance(gamma, str) and gamma == "scale" and "gamma" in self.kernel.parameters
        key = id(train) if by_rows else trial.candidate
        if key not in self._gammas:
            self._gammas[key] = unless_refused(self._resolved, gamma, train if by_rows else None)
        return self._gammas[key]

    def _resolved(self, gamma: Any, train: Indices | None) -> float:
        """With `train`, it is "scale" on those rows: where it can be, from each row's moments, with no copy of them."""
        is_part = train is not None and len(train) < len(self.weights)
        if is_part and self.kernel.overlap == "product":
            totals, squares = self._row_moments[train].T
            squares = squares.sum() + np.square(totals - totals.mean()).sum() / self.X.shape[1]
            if 1e-300 < squares < 1e300 and squares >= 1e-12 * totals @ totals / self.X.shape[1]:
                return len(totals) / squares
        return resolve_kernel(self.X[train] if is_part else self.X, self.reader.kernel, gamma, 3, 0.0).gamma

    @cached_property
    def _row_moments(self) -> Floats:
        return row_moments(self.X, self.job.settings_of(self.reader).team())

    def _training_set(self, path: list[Trial]) -> tuple[list[Trial], Floats, Any, Any, Any] | None:
        """With its rows' weights and targets, and its classes with their weights. None if it lacks a class."""
        svm = path[0].candidate
        train = path[0].split.train
        classes, targets = self._targets(path[0].split.y)
        weights = self.weights[train]
        targets = targets if targets is None else targets[train]
        if classes is None or targets is None:
            return path, weights, targets, None, None
        if not np.count_nonzero(np.bincount(targets)) == len(classes) == self.n_classes:
            return None
        by_class = class_weights(svm.class_weight, classes, targets)
        return path, weights if svm.class_weight is None else weights * by_class[targets], targets, classes, by_class

    def _solve(self, paths: Any) -> Iterator[Trial]:
        started = perf_counter()
        sets = [one for path in paths if (one := unless_refused(self._training_set, path))]
        if not sets:
            return
        paths, weights, targets, classes, by_class = zip(*sets, strict=True)
        svm, cost = paths[0][0].candidate, cache(lambda one: one._cost())
        folds = Folds(
            *end_to_end([path[0].split.train for path in paths]),
            np.concatenate(weights),
            None if targets[0] is None else np.concatenate(targets),
            None if classes[0] is None else self.n_classes,
            np.array([[cost(trial.candidate) for trial in path] for path in paths]),
            np.array([self.gamma_of[path[0]] for path in paths]) if self.kernel.has_features else None,
        )
        del sets, weights, targets
        for first, found in train_folds(self.data, svm._formulation(), folds, self.job.settings_of(svm), self.job.part):
            if isinstance(found, Solutions):
                span = slice(first, first + len(found.samples))
                yield from self._fitted(found, paths[span], classes[span], by_class[span], started)
            del found
            started = perf_counter()

    def _fitted(self, solutions: Solutions, paths: Any, classes: Any, by_class: Any, started: float) -> Iterator[Trial]:
        sides = self._responses(solutions, paths)
        share = (perf_counter() - started) / solutions.Cs.size
        violations = solutions.figures["violation"].max(axis=2).tolist()
        any_short = solutions.figures["status"].any()
        for fit, path in enumerate(paths):
            for step, trial in enumerate(path):
                started = perf_counter()
                svm = trial.candidate
                if sides:
                    model: Any = [Responses.of_fit(svm, classes[fit], *side, step, fit) for side in sides]
                else:
                    model = self._model(solutions, fit, step, svm, classes[fit], by_class[fit])
                figures = solutions.figures[step, fit] if any_short else None
                yield trial.fitted(model, share + perf_counter() - started, violations[step][fit], figures)

    def _responses(self, solutions: Solutions, paths: Any) -> list[tuple[dict, list[int]]] | None:
        """For each side that is wanted: all the fits' responses, and where each fit's begin. None if models must."""
        svm = paths[0][0].candidate
        methods = self.job.methods(svm)
        if methods is None or not self.has_test_values or not all(len(path[0].split.test) for path in paths):
            return None
        if getattr(svm, "break_ties", False) and svm.decision_function_shape == "ovo":  # a model refuses to predict
            return None
        if self.n_classes >= MANY_CLASSES and methods == {"predict"} and self.kernel.has_features:
            return None
        sides = []
        for side in ("test", "train")[: 1 + self.job.on_train]:
            starts, queries = end_to_end([getattr(path[0].split, side) for path in paths])
            if (responses := held_out_responses(solutions, svm, methods, queries, starts)) is None:
                return None
            sides.append((responses, starts.tolist()))
        return sides

    def _model(self, solutions: Solutions, fit: int, step: int, svm: Any, classes: Any, by_class: Any) -> Any:
        model = clone(svm)
        n_rows = int(np.diff(solutions.samples.given_starts[fit : fit + 2])[0])
        copy_columns(self.reader, model)
        shape = n_rows, *getattr(self.X, "shape", ())[1:]
        if not (self.kernel.has_features or isinstance(self.kernel, Function)):
            shape = n_rows, n_rows
            model.n_features_in_ = n_rows
        if classes is not None:
            model.classes_ = classes
            model.class_weight_ = by_class
            model._platt = None
            if self._calibrates(model):
                random = check_random_state(deepcopy(model.random_state))
                model._platt = calibrate(solutions.of_fit(fit, step), by_class, random)
        model._adopt_trained(solutions.trained(fit, step, self.pool), shape)
        return model
