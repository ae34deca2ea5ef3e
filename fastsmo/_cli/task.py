"""The model that svm-train's flags describe, on one table; and its cross-validation."""

from argparse import Namespace
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from fastsmo._checks.inputs import MOST_CLASSES, as_matrix, integer, number
from fastsmo._checks.settings import make_settings
from fastsmo._checks.typing import Floats, Indices
from fastsmo._checks.warn import warn
from fastsmo._cli.common import features, kernel_values, n_jobs
from fastsmo._engine._votes import vote
from fastsmo._files.libsvm_data import Table, serial_numbers
from fastsmo._files.libsvm_model import LARGEST_INT, LIBSVM_KERNELS
from fastsmo._kernels.data import Data, prepare
from fastsmo._model.probabilities import probabilities
from fastsmo._training.endings import warn_about_job
from fastsmo._training.folds import Folds, deal_folds, end_to_end, expect_folds, keeping_balance, train_folds
from fastsmo._training.formulations import CSvc, EpsilonSvr, Formulation, NuSvc, NuSvr, OneClass
from fastsmo._training.probability import calibrate
from fastsmo._training.samples import Samples
from fastsmo._training.solutions import Solutions

KERNEL_CODES = ("linear", "polynomial", "rbf", "sigmoid", "precomputed")


class Task:
    def __init__(self, options: Namespace, table: Table, fits: int = 1) -> None:
        if not table.X.size:
            raise ValueError("no row has an index:value entry.")
        self.y = table.y
        self.formulation = _formulation(options)
        self.probability = bool(options.probability)
        self.C = (options.cost or 1.0) if self.formulation.has_cost else 1.0
        if isinstance(self.formulation, NuSvr):
            number("C", self.C, 0)
        gamma = options.gamma or 1 / max(table.X.shape[1] - 1, 1)
        degree = integer("degree", options.degree, 0, LARGEST_INT)
        self.kernel = LIBSVM_KERNELS[KERNEL_CODES[options.kernel]](gamma, degree, options.coef0)
        self.serials = None if self.kernel.has_features else serial_numbers(table, table.X.shape[1] - 1)
        self.X = as_matrix(features(table) if self.serials is None else kernel_values(table)[:, self.serials - 1])
        self.settings = make_settings(
            tol=options.tolerance,
            cache_size=options.cache_size,
            max_iter=None,
            max_time=None,
            n_jobs=n_jobs(options, fits * len(self.y) * table.X.size),
            shrinking=options.shrinking,
            device=options.device,
        )
        self.classes: Indices | None = None
        self.targets: np.ndarray | None = self.y if self.formulation.has_cost else None
        if self.formulation.has_classes:
            self.classes, self.targets = _encode_classes(table)
        self.class_weights = _class_weights(options, self.classes)
        self.weights = np.ones(len(self.y)) if self.classes is None else self.class_weights[np.asarray(self.targets)]

    @property
    def n_classes(self) -> int | None:
        return None if self.classes is None else len(self.classes)

    @property
    def is_regression(self) -> bool:
        return self.formulation.has_cost and not self.formulation.has_classes

    def prepare(self, gamma: float | None = None) -> Data:
        kernel = self.kernel if gamma is None else replace(self.kernel, gamma=gamma)
        return prepare(self.X, kernel, self.settings, zero_sum=self.formulation.zero_sum)

    def samples(self) -> Samples:
        return Samples.single(self.weights, self.targets, self.n_classes)

    def calibrate(self, solutions: Solutions) -> Floats:
        return calibrate(solutions, self.class_weights, np.random.RandomState(0))

    def deal(self, n_folds: int) -> Indices:
        """Each row's fold."""
        if len(self.y) < 2:
            raise ValueError("cross-validation needs at least two rows.")
        labels = np.zeros(len(self.y), np.intp) if self.classes is None else np.asarray(self.targets)
        return deal_folds(labels, n_folds, np.random.RandomState(0))

    def cross_predict(
        self,
        data: Data,
        fold_of: Indices,
        Cs: list[float],
        gammas: list[float] | None = None,
        count: Callable[[int], object] = lambda fits: None,
    ) -> Floats:
        """[gamma, C, row]: each row's prediction from the fit that left it out. The Cs ascend."""
        predictions = np.empty((len(gammas or [0]), len(Cs), len(self.y)))
        held = []
        kept = []
        weights = []
        if isinstance(self.formulation, NuSvc) and self.n_classes != 1:
            self.formulation.check(self.samples())
        for fold in range(fold_of.max() + 1):
            rows = np.flatnonzero(fold_of == fold)
            others = np.flatnonzero(fold_of != fold)
            if self.classes is not None and len(only := np.unique(self.y[others[self.weights[others] > 0]])) == 1:
                predictions[:, :, rows] = only[0]
                count(predictions[:, :, 0].size)
                continue
            held.append(rows)
            kept.append(others)
            weights.append(self._fold_weights(others))
        if not held:
            return predictions

        repeats, (starts, rows) = len(predictions), end_to_end(kept * len(predictions))
        steps = np.tile(Cs if self.formulation.has_cost else [1.0], (len(starts) - 1, 1))
        each_gamma = None if gammas is None else np.repeat(gammas, len(held))
        targets = None if self.targets is None else self.targets[rows]
        folds = Folds(starts, rows, np.concatenate(weights * repeats), targets, self.n_classes, steps, each_gamma)
        expect_folds(data, folds)
        figures = []
        for first, solutions in train_folds(data, self.formulation, folds, self.settings):
            if isinstance(solutions, ValueError):
                raise solutions
            for fit in range(len(solutions.samples)):
                gamma, fold = divmod(first + fit, len(held))
                predictions[gamma][:, held[fold]] = self._predict(solutions.of_fit(fit), held[fold])
            figures.append(solutions.figures.ravel())
            count(len(solutions.samples) * len(Cs))
        warn_about_job(np.concatenate(figures), self.settings.tol)
        return predictions

    def _fold_weights(self, rows: Indices) -> Floats:
        """A fold whose own balance of classes would make ν infeasible is given the whole data's."""
        if isinstance(self.formulation, NuSvc) and self.targets is not None:
            counts = np.bincount(self.targets[rows])
            if self.formulation.nu > 2 / (1 + counts.max() / counts[counts > 0].min()):
                return keeping_balance(self.weights, self.targets, rows)
        return self.weights[rows]

    def _predict(self, solutions: Solutions, rows: Indices) -> np.ndarray:
        """[C, row]"""
        outputs = solutions.held_out(rows, np.array([0, len(rows)]))
        if self.classes is None:
            return outputs[:, 0] if self.formulation.has_cost else np.where(outputs[:, 0] > 0, 1.0, -1.0)
        if not self.probability:
            return self.classes[[vote(at_C, len(self.classes)) for at_C in outputs]]
        sigmoids = [self.calibrate(solutions.of_fit(0, step)) for step in range(len(outputs))]
        chances = [probabilities(at_C, own, len(self.classes)) for at_C, own in zip(outputs, sigmoids, strict=True)]
        return self.classes[np.argmax(chances, axis=2)]


def _formulation(options: Namespace) -> Formulation:
    if options.svm_type == 0:
        return CSvc()
    if options.svm_type == 3:
        return EpsilonSvr(0.1 if options.epsilon is None else options.epsilon)
    kinds: dict[int, Callable[[float], Formulation]] = {1: NuSvc, 2: OneClass, 4: NuSvr}
    return kinds[options.svm_type](number("nu", options.nu, 0, 1, inclusive="high"))


def _encode_classes(table: Table) -> tuple[Indices, Indices]:
    bad = np.flatnonzero((table.y != np.rint(table.y)) | (np.abs(table.y) > LARGEST_INT))
    if len(bad):
        raise ValueError(
            f"{table.where(bad[0])}: a class label must be a 32-bit integer, not {table.y[bad[0]]}. "
            "For regression, use -s 3 or -s 4."
        )
    classes, labels = np.unique(table.y.astype(np.intp), return_inverse=True)
    if len(classes) > MOST_CLASSES:
        raise ValueError(
            f"there are {len(classes):,} classes, and the limit is {MOST_CLASSES:,}. For regression, use -s 3."
        )
    return classes, labels


def _class_weights(options: Namespace, classes: Indices | None) -> Floats:
    weights = np.ones(0 if classes is None else len(classes))
    for label, weight in options.weight:
        if options.svm_type != 0 or classes is None:
            warn(f"-w{label} is ignored: class weights are for C-SVC.")
        elif label not in classes:
            warn(f"-w{label} is ignored: no row has the label {label}.")
        else:
            weights[classes == label] *= weight
    return weights
