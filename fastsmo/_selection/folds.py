"""One task of a search: fits and scores every C for one gamma and one fold."""

from collections.abc import Callable
from copy import copy, deepcopy
from dataclasses import dataclass, replace
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from fastsmo._checks.inputs import as_weights
from fastsmo._checks.settings import Settings
from fastsmo._checks.typing import Floats, Indices
from fastsmo._estimators.classifiers import SVC
from fastsmo._kernels.data import Data
from fastsmo._kernels.kernels import Kernel, resolve_kernel
from fastsmo._model.model import Model
from fastsmo._selection.scoring import Scoring
from fastsmo._training.training import Classifier

# Dot products of uncentred rows give the RBF kernel an error of about 1e-16 times gamma * |x|^2.
LARGEST_EXPONENT = 1e3


class Outcome(NamedTuple):
    """Of one fit."""

    scores: dict[str, float]
    violation: float
    converged: bool
    fit_time: float
    score_time: float


@dataclass(frozen=True)
class Task:
    template: SVC  # unfitted, with every parameter but C
    Cs: list[float]  # ascending, so that each fit starts from the one before
    fold: int
    train: Indices
    test: Indices
    scoring: Scoring
    tick: Callable[[int, float], None] | None = None


def run_task(task: Task, X: Any, shared: Floats | None, y: np.ndarray, weights: Floats | None) -> list[Outcome]:
    """An outcome for each C. `shared` is the whole kernel matrix or, for a named kernel, the rows' dot products."""
    outcomes: list[Outcome] = []
    try:
        started = perf_counter()
        fold = Fold(task, X, shared, y[task.train], None if weights is None else weights[task.train])
        y_test, test_weights = y[task.test], None if weights is None else weights[task.test]
        for C in task.Cs:
            model = fold.fit(C)
            fitted = perf_counter()
            scores = task.scoring(model, fold.X_test, y_test, test_weights)
            assert model.kkt_ is not None
            times = fitted - started, (started := perf_counter()) - fitted
            outcomes.append(Outcome(scores, model.kkt_.violation, not model.fit_status_, *times))
    except Exception as error:
        gamma = "" if task.template.gamma == "scale" else f" and gamma={task.template.gamma}"
        error.add_note(f"This arose in fold {task.fold} of the search, at C={task.Cs[len(outcomes)]:g}{gamma}.")
        raise
    return outcomes


class Fold:
    """Trains on one fold's own rows. X_test is its held-out rows, in the form that its models take."""

    def __init__(self, task: Task, X: Any, shared: Floats | None, y: np.ndarray, weights: Floats | None) -> None:
        self.task, self.weights = task, as_weights(weights, len(y))
        self.template = template = copy(task.template)
        train, test = task.train, task.test
        precomputed = template.kernel == "precomputed"
        self.X = _block(X, train, train) if precomputed else _take(X, train)
        self.kernel = resolve_kernel(self.X, template.kernel, template.gamma, template.degree, template.coef0)
        if shared is not None and not _is_accurate(shared, self.kernel, train):
            shared = None

        X_fit, kernel = self.X, self.kernel
        if shared is not None:
            X_fit, kernel = _kernel_values(shared, self.kernel, train, train), Kernel("precomputed")
        if shared is not None and not task.scoring.inspects_model:
            self.X_test = _kernel_values(shared, self.kernel, test, train)
            self.X, self.kernel, template.kernel = X_fit, kernel, "precomputed"
        else:
            self.X_test = _block(X, test, train) if precomputed else _take(X, test)

        if not callable(template.kernel):
            template.n_features_in_ = self.X.shape[1]
        labels, settings = template._read_targets(y, len(train)), self._settings()
        costs = template.class_weight_[labels] * self.weights
        data = Data(X_fit, kernel, settings.team())
        self.classifier = Classifier(data, labels, len(template.classes_), costs, settings)

    def fit(self, C: float) -> SVC:
        model = SVC()
        model.__dict__.update(vars(self.template), C=C)  # copy() goes through pickling, which is slow
        path, settings = self.classifier, self._settings()
        if model.probability:  # calibration has folds of its own, so the path cannot serve it
            model.random_state = deepcopy(model.random_state)
            trained = model._train(path.data, path.labels, self.weights, settings, None)
        else:
            path.settings = replace(settings, exact_sums=True)
            trained = path.fit_c(C)
        if trained.model.kernel != self.kernel:
            trained.model = self._with_own_kernel(trained.model)
        model._adopt_trained(trained, getattr(self.X, "shape", (len(self.weights),)))
        return model

    def _settings(self) -> Settings:
        """With a fresh clock, since max_time is for each fit."""
        return replace(self.template._settings(), tick=self.task.tick)

    def _with_own_kernel(self, model: Model) -> Model:
        if self.kernel.function is not None:
            return replace(model, kernel=self.kernel, vectors=self.X)
        return replace(model, kernel=self.kernel, vectors=self.X[model.support], n_features=self.X.shape[1])


def _take(X: Any, rows: Indices) -> Any:
    """These rows of anything that a kernel function may be given."""
    if hasattr(X, "iloc"):
        return X.iloc[rows]
    if hasattr(X, "tocsr"):
        return X.tocsr()[rows]
    return X[rows] if hasattr(X, "shape") else [X[row] for row in rows]


def _block(matrix: Floats, rows: Indices, columns: Indices) -> Floats:
    block = np.empty((len(rows), len(columns)))
    for first in range(0, len(rows), 32):  # several times faster than np.ix_
        matrix[rows[first : first + 32]].take(columns, axis=1, out=block[first : first + 32], mode="clip")
    return block


def _is_accurate(shared: Floats, kernel: Kernel, train: Indices) -> bool:
    """Judged from the training rows alone, so that no held-out row decides how its fold is fitted."""
    return kernel.name == "precomputed" or kernel.gamma * shared.diagonal()[train].max() < LARGEST_EXPONENT


def _kernel_values(shared: Floats, kernel: Kernel, rows: Indices, columns: Indices) -> Floats:
    values = _block(shared, rows, columns)
    if kernel.name == "precomputed":
        return values
    halves = shared.diagonal() / 2
    for first in range(0, len(rows), 32):  # in blocks that stay in the CPU's cache
        part = values[first : first + 32]
        part -= halves[rows[first : first + 32], None] + halves[columns]
        part *= 2 * kernel.gamma
        np.exp(part, out=part)
    return values
