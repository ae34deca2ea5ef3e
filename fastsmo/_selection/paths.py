"""Fits trials together on rows that are prepared once. A path is the trials that differ only in C, in ascending order.

A trial that cannot be fitted so, or whose fit fails, comes back with no model. Its own `fit` then has the last word.
"""

import threading
from collections.abc import Callable, Hashable, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cache
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.utils import check_random_state

from fastsmo._checks.inputs import as_matrix, as_weights, count_rows, flag
from fastsmo._checks.lazy import cached_property
from fastsmo._checks.settings import Settings
from fastsmo._checks.typing import Figures, Floats, Indices
from fastsmo._engine._passes import row_moments
from fastsmo._engine._tables import MatrixGram
from fastsmo._estimators.base import class_weights
from fastsmo._estimators.linear import LinearSVM
from fastsmo._kernels.data import Data, FeatureData, prepare
from fastsmo._kernels.given import is_asymmetric
from fastsmo._kernels.kernels import Function, resolve_kernel
from fastsmo._model.model import Pool
from fastsmo._selection.metrics import Responses, held_out_responses
from fastsmo._selection.trials import Split, Trial, copy_columns, distinct_rows, grouped, threads_for
from fastsmo._training.endings import worst_problem
from fastsmo._training.folds import SEEDED_SHARE, Folds, end_to_end, train_folds
from fastsmo._training.linear import Planes, linear_data
from fastsmo._training.probability import FITS, calibrate
from fastsmo._training.solutions import Solutions

OF_GRAM = ("kernel", "degree", "coef0", "cache_size", "device")  # the parameters that one Gram matrix fixes
BY_FIT = ("C", "gamma", "class_weight")  # and those that may differ within one call to the solver
# So that no memory grows as candidates × folds × rows.
ROWS_AT_A_TIME = 1 << 21
COEFFICIENTS_ON_A_PATH = 1 << 22
SEEDED_AT_A_TIME = 32  # folds of nearly all the rows take their starts from each other, so they come at least so many
MANY_CLASSES = 32  # from here, a model's float32 votes are quicker than every pair's held-out outputs
REFUSALS = ValueError, TypeError  # what checks raise


class Fitted(NamedTuple):
    trial: Trial
    model: Any = None  # a fitted SVM; or a list of Responses, for the held-out rows and then the training rows
    seconds: float = 0.0
    violation: float = np.nan
    shortfall: Figures | None = None


@dataclass(frozen=True)
class Paths:
    """The trials' candidates are our SVMs, and their splits name rows of X."""

    X: Any
    sample_weight: Any
    n_jobs: int | None
    methods: Callable[[Any], set[str] | None] = lambda svm: None  # whose Responses will do in place of a model
    on_train: bool = False
    part: tuple[int, int] = (0, 1)  # (k, n): this process makes only the kth of n shares of the fits
    pooled: bool = False  # the models refer to one Pool, which is X itself, in place of keeping their own rows

    def fit(self, trials: list[Trial]) -> Iterator[Fitted]:
        """For trials with one `gram_key`."""
        n_rows = count_rows(self.X)
        is_valid = cache(lambda svm: _is_valid(svm, trials[0].split.y, n_rows))
        split_of = cache(lambda split: _checked(split, n_rows))
        usable: list[Trial] = []
        alone: list[Trial] = []
        for trial in trials:
            (usable if is_valid(trial.candidate) and split_of(trial.split) else alone).append(trial)
        yield from self.alone(alone)
        if usable:
            kind = _LinearPaths if isinstance(usable[0].candidate, LinearSVM) else _KernelPaths
            yield from kind(self, usable).fit()

    def alone(self, trials: list[Trial]) -> Iterator[Fitted]:
        return map(Fitted, trials[self.part[0] :: self.part[1]])

    def settings_of(self, svm: Any) -> Settings:
        return replace(svm._settings(), threads=threads_for(svm, self.n_jobs))


def gram_key(svm: Any) -> Hashable:
    return type(svm), *(_value_key(getattr(svm, name, None)) for name in OF_GRAM)


def _key_without(svm: Any, names: Iterable[str]) -> Hashable:
    return tuple(_value_key(getattr(svm, name)) for name in svm._get_param_names() if name not in names)


def _value_key(value: Any) -> Hashable:
    """With its type, since 3 may be valid where 3.0 is not."""
    if isinstance(value, dict):
        return tuple((key, _value_key(item)) for key, item in value.items())
    return (type(value), value) if isinstance(value, Hashable) and not isinstance(value, tuple) else id(value)


def _is_valid(svm: Any, y: Any, n_rows: int) -> bool:
    """By the checks of `fit` that no later step here repeats for each candidate."""
    try:
        svm._settings(), svm._cost(), flag("warm_start", svm.warm_start)
        if not isinstance(svm, LinearSVM):
            svm._formulation(), clone(svm)._read_targets(y, n_rows)
        if getattr(svm, "_calibrates", False):
            check_random_state(svm.random_state)
    except REFUSALS:
        return False
    return True


def _checked(split: Split, n_rows: int) -> bool:
    """Whether the solver can take its rows. If so, they are now indices."""
    train = distinct_rows(split.train, n_rows)
    test = distinct_rows(split.test, n_rows) if len(split.test) else np.empty(0, np.intp)
    if train is None or test is None:
        return False
    split.train, split.test = train, test
    return True


def _along_C(trials: list[Trial], is_warm: Callable[[Any], bool], length: Callable[[Split], int]) -> list[list[Trial]]:
    key = cache(lambda svm: (_key_without(svm, ("C",)), svm._cost() < np.inf and is_warm(svm) or id(svm)))
    cost = cache(lambda svm: svm._cost())
    paths = []
    for path in grouped(trials, lambda trial: (key(trial.candidate), trial.split)):
        if len(path) == 1:
            paths.append(path)
            continue
        path.sort(key=lambda trial: cost(trial.candidate))
        step = max(length(path[0].split), 1)
        paths += [path[first : first + step] for first in range(0, len(path), step)]
    return paths


def _shortfall(figures: Figures) -> Figures | None:
    return figures[[worst_problem(figures)]] if figures["status"].any() else None


class _KernelPaths:
    def __init__(self, given: Paths, trials: list[Trial]) -> None:
        self.given = given
        self.trials = trials
        self.reader = clone(trials[0].candidate)  # it learns X's columns, for every model
        self._read: tuple[Any, Any, Any] | None = None  # the latest y, with its classes and targets
        self._gammas: dict[Hashable, float | None] = {}

    def fit(self) -> Iterator[Fitted]:
        reader, settings = self.reader, self.given.settings_of(self.reader)
        try:
            self.X = reader._samples(self.given.X, reset=True)
            self.weights = as_weights(self.given.sample_weight, count_rows(self.X))
            self.kernel = resolve_kernel(self.X, reader.kernel, 0.0, reader.degree, reader.coef0)
            gamma_of = {trial: self._gamma(trial) for trial in self.trials}
            gammas = np.array([gamma for gamma in gamma_of.values() if gamma is not None] or [0.0])
            kernel = replace(self.kernel, gamma=gammas.max())  # the one that could overflow
            data = prepare(self.X, kernel, settings, zero_sum=reader._formulation().zero_sum)
            gram = None if kernel.has_features else data.gram()
        except REFUSALS:
            yield from self.given.alone(self.trials)
            return
        # A model would be asked about the very values that the caller gave, and not their symmetric part.
        self.has_test_values = not (isinstance(gram, MatrixGram) and is_asymmetric(gram))
        yield from self.given.alone([trial for trial, gamma in gamma_of.items() if gamma is None])
        trials = [trial for trial, gamma in gamma_of.items() if gamma is not None]
        classes, targets = self._targets(self.trials[0].split.y)
        n_classes = 1 if classes is None else len(classes)

        call_key = cache(lambda svm: (_key_without(svm, BY_FIT), svm._cost() == np.inf))
        paths = _along_C(
            trials, self._is_warm, lambda split: COEFFICIENTS_ON_A_PATH // (len(split.train) * max(n_classes - 1, 2))
        )
        with data:
            if kernel.semidefinite:  # otherwise a table's rounding could lead to another local optimum
                fits = sum((len(trial.split.train) / data.n_rows) ** 2 for trial in trials)
                # A class's rows then stand together, and a pair reads no others.
                order = np.arange(data.n_rows) if classes is None else targets.argsort(kind="stable")
                data.expect(order, fits * (FITS if self._calibrates(reader) else 1), gammas)
            for call in grouped(paths, lambda path: (call_key(path[0].candidate), len(path))):
                for some in self._in_runs(call):
                    yield from self._solve(data, some, gamma_of, n_classes)

    def _is_warm(self, svm: Any) -> bool:
        """Where the answer depends on the start, each fit starts as it would alone."""
        return self.kernel.semidefinite and svm._settings().is_unlimited and not self._calibrates(svm)

    def _calibrates(self, svm: Any) -> bool:
        return getattr(svm, "_calibrates", False) and self.given.methods(svm) is None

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
        gamma, train = trial.candidate.gamma, trial.split.train
        by_rows = isinstance(gamma, str) and gamma == "scale" and "gamma" in self.kernel.parameters
        key = id(train) if by_rows else (trial.candidate,)
        if key not in self._gammas:
            try:
                self._gammas[key] = self._scale_gamma(train) if by_rows else self._resolved(self.X, gamma)
            except REFUSALS:
                self._gammas[key] = None
        return self._gammas[key]

    def _resolved(self, X: Any, gamma: Any) -> float:
        return resolve_kernel(X, self.reader.kernel, gamma, 3, 0.0).gamma

    @cached_property
    def _row_moments(self) -> Floats:
        return row_moments(self.X, self.given.settings_of(self.reader).team())

    def _scale_gamma(self, train: Indices) -> float:
        """As kernels.scale_gamma on these rows; where it can be, from each row's moments, with no copy of them."""
        if len(train) == len(self.weights):
            return self._resolved(self.X, "scale")
        if self.kernel.overlap == "product":
            totals, squares = self._row_moments[train].T
            squares = squares.sum() + np.square(totals - totals.mean()).sum() / self.X.shape[1]
            if 1e-300 < squares < 1e300 and squares >= 1e-12 * totals @ totals / self.X.shape[1]:
                return len(train) / squares
        return self._resolved(self.X[train], "scale")

    def _in_runs(self, paths: list[list[Trial]]) -> Iterator[list[list[Trial]]]:
        split, longest = paths[0][0].split, max(len(path[0].split.train) for path in paths)
        is_seeded = 0 < len(split.test) <= SEEDED_SHARE * len(self.weights)
        count = max(ROWS_AT_A_TIME // longest, SEEDED_AT_A_TIME if is_seeded else 1)
        count = -(-len(paths) // -(-len(paths) // count))  # as many runs, but of equal length
        return (paths[first : first + count] for first in range(0, len(paths), count))

    def _training_set(self, trial: Trial, n_classes: int) -> tuple[Floats, Any, Any, Any] | None:
        """Its rows' weights and targets, and its classes with their weights. None if it cannot join the others."""
        svm, train, by_class = trial.candidate, trial.split.train, None
        try:
            classes, targets = self._targets(trial.split.y)
            weights = self.weights[train]
            targets = targets if targets is None else targets[train]
            if classes is not None and targets is not None:
                if not np.count_nonzero(np.bincount(targets)) == len(classes) == n_classes:
                    return None
                by_class = class_weights(svm.class_weight, classes, targets)
                weights = weights if svm.class_weight is None else weights * by_class[targets]
        except REFUSALS:
            return None
        return weights, targets, classes, by_class

    def _solve(self, data: Data, paths: list[list[Trial]], gamma_of: dict, n_classes: int) -> Iterator[Fitted]:
        started = perf_counter()
        sets = [self._training_set(path[0], n_classes) for path in paths]
        yield from self.given.alone([trial for path, one in zip(paths, sets, strict=True) if not one for trial in path])
        paths = [path for path, one in zip(paths, sets, strict=True) if one]
        if not paths:
            return
        weights, targets, *labelling = zip(*filter(None, sets), strict=True)
        svm, cost = paths[0][0].candidate, cache(lambda one: one._cost())
        folds = Folds(
            *end_to_end([path[0].split.train for path in paths]),
            np.concatenate(weights),
            None if targets[0] is None else np.concatenate(targets),
            n_classes if n_classes > 1 else None,
            np.array([[cost(trial.candidate) for trial in path] for path in paths]),
            np.array([gamma_of[path[0]] for path in paths]) if self.kernel.has_features else None,
        )
        del sets, weights, targets
        for first, solutions in train_folds(
            data, svm._formulation(), folds, self.given.settings_of(svm), self.given.part
        ):
            if isinstance(solutions, Solutions):
                span = slice(first, first + len(solutions.samples))
                yield from self._fitted(solutions, paths[span], labelling[0][span], labelling[1][span], started)
            else:
                yield from map(Fitted, paths[first])
            del solutions
            started = perf_counter()

    def _fitted(
        self, solutions: Solutions, paths: list[list[Trial]], classes: Any, by_class: Any, started: float
    ) -> Iterator[Fitted]:
        sides = self._responses(solutions, paths)
        seconds = (perf_counter() - started) / solutions.Cs.size
        violations = solutions.figures["violation"].max(axis=2).tolist()
        any_short = solutions.figures["status"].any()
        for fit, path in enumerate(paths):
            for step, trial in enumerate(path):
                if sides:
                    model: Any = [_cut(trial.candidate, classes[fit], *side, step, fit) for side in sides]
                    own_seconds = seconds
                else:
                    started = perf_counter()
                    model = self._model(solutions, fit, step, trial.candidate, classes[fit], by_class[fit])
                    own_seconds = seconds + perf_counter() - started
                shortfall = _shortfall(solutions.figures[step, fit]) if any_short else None
                yield Fitted(trial, model, own_seconds, violations[step][fit], shortfall)

    def _responses(self, solutions: Solutions, paths: list[list[Trial]]) -> list[tuple[dict, list[int]]] | None:
        """For each side that is wanted: all the fits' responses, and where each fit's begin. None if models must."""
        svm = paths[0][0].candidate
        methods = self.given.methods(svm)
        if methods is None or not self.has_test_values or not all(len(path[0].split.test) for path in paths):
            return None
        if getattr(svm, "break_ties", False) and svm.decision_function_shape == "ovo":  # a model refuses to predict
            return None
        if solutions.samples.n_classes >= MANY_CLASSES and methods == {"predict"} and self.kernel.has_features:
            return None
        sides = []
        for side in ("test", "train")[: 1 + self.given.on_train]:
            starts, queries = end_to_end([getattr(path[0].split, side) for path in paths])
            responses = held_out_responses(solutions, svm, methods, queries, starts)
            if responses is None:
                return None
            sides.append((responses, starts.tolist()))
        return sides

    def _model(self, solutions: Solutions, fit: int, step: int, svm: Any, classes: Any, by_class: Any) -> Any:
        model, n_rows = clone(svm), int(np.diff(solutions.samples.given_starts[fit : fit + 2])[0])
        copy_columns(self.reader, model)
        shape = n_rows, *getattr(self.X, "shape", ())[1:]
        if not (self.kernel.has_features or isinstance(self.kernel, Function)):
            shape = n_rows, n_rows
            model.n_features_in_ = n_rows
        if classes is not None:
            model.classes_, model.class_weight_, model._platt = classes, by_class, None
            if self._calibrates(model):
                random = check_random_state(deepcopy(model.random_state))
                model._platt = calibrate(solutions.of_fit(fit, step), by_class, random)
        model._adopt_trained(solutions.trained(fit, step, self._pool), shape)
        return model

    @cached_property
    def _pool(self) -> tuple[Pool, Indices] | None:
        return (Pool(self.X), np.arange(len(self.weights))) if self.given.pooled and self.kernel.has_features else None


def _cut(svm: Any, classes: Any, responses: dict, starts: list[int], step: int, fit: int) -> Responses:
    known = {method: values[step, starts[fit] : starts[fit + 1]] for method, values in responses.items()}
    if classes is not None and "predict" in known:
        known["predict"] = classes[known["predict"]]
    return Responses(svm, classes, known)


class _LinearPaths:
    """The folds read one copy of X. A linear fit has little work for a second thread, so they run side by side."""

    def __init__(self, given: Paths, trials: list[Trial]) -> None:
        self.given = given
        self.trials = trials
        self.reader = clone(trials[0].candidate)
        self.abandoned = threading.Event()

    def fit(self) -> Iterator[Fitted]:
        settings = self.given.settings_of(self.reader)
        try:
            data = linear_data(as_matrix(self.reader._table(self.given.X, reset=True), finite=False), settings)
            self.weights = as_weights(self.given.sample_weight, data.n_rows)
        except REFUSALS:
            yield from self.given.alone(self.trials)
            return
        y = self.trials[0].split.y
        n_outputs = len(set(np.ravel(y).tolist())) if hasattr(self.reader, "class_weight") else 1
        length = 4 * COEFFICIENTS_ON_A_PATH // (n_outputs * (data.X.shape[1] + data.n_rows))
        paths = _along_C(self.trials, lambda svm: svm.max_time is None, lambda split: length)
        paths = paths[self.given.part[0] :: self.given.part[1]]
        workers = min(settings.threads, len(paths))
        if workers <= 1:
            for path in paths:
                yield from self._fitted(path, self._solve(data, path, settings.threads))
            return
        with ThreadPoolExecutor(workers) as pool:
            try:
                running = []  # only a few ahead, since each holds its weights
                for path in paths:
                    running.append((path, pool.submit(self._solve, data, path, settings.threads // workers)))
                    if len(running) > 2 * workers:
                        done, future = running.pop(0)
                        yield from self._fitted(done, future.result())
                for path, future in running:
                    yield from self._fitted(path, future.result())
            finally:
                self.abandoned.set()

    def _stop_if_abandoned(self, *_: object) -> None:
        """Only the main thread hears Ctrl-C."""
        if self.abandoned.is_set():
            raise CancelledError

    def _solve(self, data: FeatureData, path: list[Trial], threads: int) -> tuple[Any, list[Planes], float] | None:
        self._stop_if_abandoned()
        svm, split, started = clone(path[0].candidate), path[0].split, perf_counter()
        settings = replace(svm._settings(), threads=threads, tick=self._stop_if_abandoned)
        try:
            weights = as_weights(self.weights[split.train], len(split.train))
            objective = svm._objective(split.train, svm._column(split.y)[split.train], weights)
            solved = svm._trainer()(data, objective, np.array([trial.candidate._cost() for trial in path]), settings)
        except REFUSALS:
            return None
        return svm, solved, (perf_counter() - started) / len(path)

    def _fitted(self, path: list[Trial], found: tuple[Any, list[Planes], float] | None) -> Iterator[Fitted]:
        if found is None:
            yield from map(Fitted, path)
            return
        labelled, solved, seconds = found
        for trial, planes in zip(path, solved, strict=True):
            model = clone(trial.candidate)
            copy_columns(self.reader, model)
            if hasattr(labelled, "classes_"):
                model.classes_ = labelled.classes_
            model._adopt_planes(planes)
            yield Fitted(trial, model, seconds, model.kkt_.violation, _shortfall(planes.figures))
