"""Trials of the kernel models on one Gram matrix: every gamma, fold and target, each along its values of C."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from functools import cache
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.utils import check_random_state

from fastsmo._checks.inputs import as_weights, count_rows
from fastsmo._checks.lazy import cached_property
from fastsmo._checks.settings import Settings
from fastsmo._checks.typing import Floats, Indices
from fastsmo._engine._passes import row_moments
from fastsmo._estimators.base import class_weights
from fastsmo._kernels.data import Data, GivenData, prepare
from fastsmo._kernels.kernels import Function, resolve_kernel
from fastsmo._selection.questions import Answers
from fastsmo._selection.responses import FROM_OUTPUTS, held_out_responses
from fastsmo._selection.trials import Outcome, Stage, Trial, copy_columns, grouped, parameters_key, svm_of, threads_for
from fastsmo._training.folds import Folds, end_to_end, train_folds
from fastsmo._training.probability import FITS, calibrate
from fastsmo._training.solutions import Solutions

# What may differ among the fits of one call to the solver, and among the calls on one Gram matrix.
BY_FIT = ("C", "gamma", "class_weight", "random_state", "n_jobs", "verbose", "warm_start")
BY_CALL = (
    *BY_FIT,
    *("nu", "epsilon", "tol", "shrinking", "max_iter", "max_time"),
    *("probability", "decision_function_shape", "break_ties"),
)


class Path(NamedTuple):
    """Trials that differ only in C, in ascending order of it."""

    trials: list[Trial]
    weights: Floats  # by training row, as are the targets
    targets: Any
    gamma: float
    classes: Any  # None if the model has none
    class_weights: Floats | None


def run_kernel_trials(trials: list[Trial], stage: Stage) -> None:
    """Give an outcome to each trial that works. Whoever repeats the others alone will meet their errors."""
    for group in _by_parameters(trials, BY_CALL):
        with suppress(Exception):
            SharedKernel(group, stage).run()


def _by_parameters(trials: list[Trial], without: tuple[str, ...]) -> list[list[Trial]]:
    key = cache(lambda candidate: parameters_key(svm_of(candidate), without))
    return grouped(trials, lambda trial: key(trial.candidate))


class SharedKernel:
    def __init__(self, trials: list[Trial], stage: Stage) -> None:
        self.trials, self.stage, self.reader = trials, stage, clone(svm_of(trials[0].candidate))
        self.X = self.reader._samples(stage.X, reset=True)
        self.n_rows, self.settings = count_rows(self.X), self._settings(self.reader)
        self.weights = as_weights(stage.sample_weight, self.n_rows)
        self.kernel = resolve_kernel(self.X, self.reader.kernel, 0.0, self.reader.degree, self.reader.coef0)
        self.read: dict[int, tuple[Any, Any]] = {}  # by the id of a y: its classes and targets

    def _settings(self, svm: Any) -> Settings:
        return replace(svm._settings(), threads=threads_for(svm, self.stage.n_jobs))

    def _methods(self, svm: Any) -> set[str] | None:
        """Those whose responses are wanted, if held-out outputs give them all."""
        methods = self.stage.question.methods(svm) if self.stage.holds_test_rows else None
        return methods if methods is not None and methods <= FROM_OUTPUTS else None

    def _calibrates(self, svm: Any) -> bool:
        return getattr(svm, "_calibrates", False) and self._methods(svm) is None

    def run(self) -> None:
        calls = []
        for group in _by_parameters(self.trials, BY_FIT):
            with suppress(Exception):
                paths = list(self._paths(group))
                calls += grouped(paths, lambda path: (len(path.trials), _has_hard_margin(path), np.size(path.classes)))
        paths = [path for call in calls for path in call]
        gammas = np.array([path.gamma for path in paths])
        # The largest gamma is the one that could overflow.
        kernel, zero_sum = replace(self.kernel, gamma=gammas.max()), self.reader._formulation().zero_sum
        with prepare(self.X, kernel, self.settings, zero_sum=zero_sum) as data:
            if (
                isinstance(kernel, Function)
                and isinstance(data, GivenData)
                and not data.takes_parts(self.trials[0].train)
            ):
                return
            fits = sum(len(path.trials) * (len(path.weights) / self.n_rows) ** 2 for path in paths)
            classes, targets = self._read(paths[0].trials[0].y)
            # A class's rows then stand together, and a pair reads no others.
            order = np.arange(self.n_rows) if classes is None else targets.argsort(kind="stable")
            data.expect(order, fits * (FITS if self._calibrates(self.reader) else 1), gammas)
            for call in calls:
                with suppress(Exception):
                    self._solve(data, call)

    def _read(self, y: Any) -> tuple[Any, Any]:
        if id(y) not in self.read:
            if hasattr(self.reader, "class_weight"):
                self.read[id(y)] = self.reader._read_labels(y, self.n_rows)
            else:
                self.read[id(y)] = None, self.reader._read_targets(y, self.n_rows)
        return self.read[id(y)]

    def _paths(self, trials: list[Trial]) -> Iterator[Path]:
        svm = svm_of(trials[0].candidate)
        svm._formulation()
        clone(svm)._read_targets(trials[0].y, self.n_rows)  # it checks the other parameters
        # Where the answer depends on the start, each fit starts as it would alone.
        convex = self.kernel.semidefinite or not self.kernel.has_features
        warm = convex and svm._settings().is_unlimited and not self._calibrates(svm)
        key, cost = cache(lambda one: parameters_key(svm_of(one), ("C",))), cache(_cost_of)
        trials = sorted((trial for trial in trials if cost(trial.candidate)), key=lambda trial: cost(trial.candidate))
        for path in grouped(
            trials,
            lambda trial: (
                (key(trial.candidate), id(trial.y), id(trial.train), id(trial.test))
                if warm and cost(trial.candidate) < np.inf
                else id(trial)
            ),
        ):
            with suppress(ValueError):
                yield self._path(path)

    def _path(self, trials: list[Trial]) -> Path:
        svm, train, (classes, targets) = svm_of(trials[0].candidate), trials[0].train, self._read(trials[0].y)
        weights, targets, by_class = self.weights[train], None if targets is None else targets[train], None
        if classes is not None and targets is not None:
            if np.count_nonzero(np.bincount(targets)) < len(classes):
                raise ValueError("This fold's model has other classes.")
            by_class = class_weights(svm.class_weight, classes, targets)
            weights = weights if svm.class_weight is None else weights * by_class[targets]
        return Path(trials, weights, targets, self._gamma(svm.gamma, train), classes, by_class)

    @cached_property
    def _row_moments(self) -> Floats:
        return row_moments(self.X, self.settings.team())

    @cached_property
    def _fixed_gamma(self) -> Callable[[Any], float]:
        return cache(lambda gamma: resolve_kernel(self.X, self.reader.kernel, gamma, 3, 0.0).gamma)

    def _gamma(self, gamma: Any, train: Indices) -> float:
        if gamma != "scale" or "gamma" not in self.kernel.parameters:
            return self._fixed_gamma(gamma)
        totals, squares = self._row_moments[train].T  # as kernels.scale_gamma, on the fold's own rows
        squares = squares.sum() + np.square(totals - totals.mean()).sum() / self.X.shape[1]
        if not 1e-300 < squares < 1e300 or squares < 1e-12 * totals @ totals / self.X.shape[1]:
            return resolve_kernel(self.X[train], self.reader.kernel, gamma, 3, 0.0).gamma
        return len(train) / squares

    def _solve(self, data: Data, paths: list[Path]) -> None:
        svm, first_path, started = svm_of(paths[0].trials[0].candidate), paths[0], perf_counter()
        folds = Folds(
            *end_to_end([path.trials[0].train for path in paths]),
            np.concatenate([path.weights for path in paths]),
            None if first_path.targets is None else np.concatenate([path.targets for path in paths]),
            None if first_path.classes is None else len(first_path.classes),
            np.array([[svm_of(trial.candidate)._cost() for trial in path.trials] for path in paths]),
            np.array([path.gamma for path in paths]) if self.kernel.has_features else None,
        )
        methods = self._methods(svm)
        for first, solutions in train_folds(data, svm._formulation(), folds, self._settings(svm), self.stage.part):
            if isinstance(solutions, Solutions):
                some = paths[first : first + len(solutions.samples)]
                fit_time = (perf_counter() - started) / solutions.Cs.size
                self._judge(solutions, some, fit_time, methods)
                self.stage.count(solutions.Cs.size)
            started = perf_counter()

    def _judge(self, solutions: Solutions, paths: list[Path], fit_time: float, methods: set[str] | None) -> None:
        svm, started, responses = svm_of(paths[0].trials[0].candidate), perf_counter(), []
        n_classes = None if paths[0].classes is None else len(paths[0].classes)
        for side in () if methods is None else ("test", "train")[: 1 + self.stage.question.on_train]:
            starts, queries = end_to_end([getattr(path.trials[0], side) for path in paths])
            responses.append((starts.tolist(), held_out_responses(solutions, svm, n_classes, methods, queries, starts)))
        shared_time = (perf_counter() - started) / solutions.Cs.size

        for fit, path in enumerate(paths):
            for step, trial in enumerate(path.trials):
                started = perf_counter()
                try:
                    if methods is None:
                        model = self._model(solutions, fit, step, path)
                    else:
                        model = [
                            Answers(svm, path.classes, _cut(found, step, starts[fit], starts[fit + 1], path.classes))
                            for starts, found in responses
                        ]
                    built = perf_counter()
                    answers = self.stage.judge(model, trial)
                except Exception:
                    continue
                times = fit_time + built - started, shared_time + perf_counter() - built
                trial.outcome = Outcome(*answers, solutions.figures[step, fit], *times)

    def _model(self, solutions: Solutions, fit: int, step: int, path: Path) -> Any:
        model, n_rows = clone(svm_of(path.trials[step].candidate)), len(path.weights)
        copy_columns(self.reader, model)
        shape = n_rows, *getattr(self.X, "shape", ())[1:]
        if not (self.kernel.has_features or isinstance(self.kernel, Function)):
            shape, model.n_features_in_ = (n_rows, n_rows), n_rows
        if path.classes is not None:
            model.classes_, model.class_weight_, model._platt = path.classes, path.class_weights, None
            if model._calibrates:
                random = check_random_state(deepcopy(model.random_state))
                model._platt = calibrate(solutions.of_fit(fit, step), model.class_weight_, random)
        model._adopt_trained(solutions.trained(fit, step), shape)
        return model


def _cost_of(candidate: Any) -> float:
    """0 if C is not valid."""
    try:
        return svm_of(candidate)._cost()
    except ValueError:
        return 0.0


def _has_hard_margin(path: Path) -> bool:
    return svm_of(path.trials[0].candidate)._cost() == np.inf


def _cut(found: dict[str, np.ndarray], step: int, first: int, last: int, classes: np.ndarray | None) -> dict[str, Any]:
    responses = {method: values[step, first:last] for method, values in found.items()}
    if classes is not None and "predict" in responses:
        responses["predict"] = classes[responses["predict"]]
    return responses
