"""Runs the trials of a job that the fast path has taken: where, on which rows, and what becomes of a failure."""

from collections import Counter
from collections.abc import Callable, Generator, Hashable, Iterator
from contextlib import closing, contextmanager
from copy import copy, deepcopy
from dataclasses import dataclass, replace
from functools import cache
from itertools import repeat
from numbers import Real
from time import perf_counter
from traceback import format_exc
from typing import Any, NamedTuple

import joblib
import numpy as np
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.exceptions import FitFailedWarning
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, get_tags
from sklearn.utils.parallel import Parallel, delayed

from fastsmo._checks.inputs import count_rows
from fastsmo._checks.typing import Indices
from fastsmo._checks.warn import warn
from fastsmo._estimators.kernel_svm import KernelSVM
from fastsmo._kernels.kernels import KERNELS
from fastsmo._selection.metrics import Predictions, Scores
from fastsmo._selection.paths import Fitted, Paths, gram_key
from fastsmo._selection.trials import Outcome, Split, Trial, grouped, svm_of, weights_name
from fastsmo._training.progress import fit_counter

WORTH_PROCESSES = 1.0  # seconds in earlier steps, which threads cannot share, that repay starting worker processes


class Task(NamedTuple):
    """Trials whose SVMs see the same rows: all of the caller's X, or those of one split."""

    trials: list[Trial]
    by_split: bool


@dataclass(frozen=True)
class Job:
    """What all the trials of one call have in common."""

    X: Any
    sample_weight: Any
    wanted: Scores | Predictions
    n_jobs: int | None
    error_score: Any = "raise"
    on_train: bool = False  # the training rows are scored too
    keeps_models: bool = False
    explain: Callable[[Trial], str] | None = None  # a note for an error that is raised

    def run(self, candidates: list[Any], splits: list[Split], verbose: Any, steps: Any = None) -> list[Trial]:
        """Every candidate on every split, in that order. Pipelines with equal `steps` differ only in their SVM."""
        trials: list[Trial] = []
        by_rows: dict[Hashable, Task] = {}
        for candidate, earlier in zip(candidates, steps or repeat(None), strict=False):
            is_pairwise = get_tags(candidate).input_tags.pairwise
            if is_pairwise and getattr(self.X, "shape", None) != (count_rows(self.X),) * 2:
                raise ValueError("X should be a square kernel matrix, in an array.")
            by_split = len(splits) == 1 or _needs_own_rows(candidate)
            kind = earlier, is_pairwise
            for split in splits:
                trials.append(Trial(candidate, split))
                by_rows.setdefault((kind, by_split and split), Task([], by_split)).trials.append(trials[-1])
        tasks = list(by_rows.values())
        workers = joblib.effective_n_jobs(self.n_jobs)
        # Unless the caller has chosen processes or a cluster, our own threads do the work.
        backend = joblib.parallel.get_active_backend(prefer="threads")[0]
        is_remote = workers > 1 and not getattr(backend, "supports_sharedmem", False)
        with fit_counter(len(trials), verbose) as count:
            while tasks and not is_remote:
                task, started = tasks.pop(0), perf_counter()
                serial = self._run_task(*task, count=count)[1]
                is_mostly_serial = 2 * serial > perf_counter() - started and serial * len(tasks) > WORTH_PROCESSES
                is_remote = workers > 1 and len(tasks) > 1 and is_mostly_serial
            if tasks:
                self._run_remotely(tasks, workers, count)
        return trials

    def _run_remotely(self, tasks: list[Task], workers: int, count: Callable[[int], object]) -> None:
        """Each worker that has a part of a task plans all of it, so it makes the choices that one process would."""
        parts = []
        for trials, by_split in tasks:
            n_parts = 1 if by_split and len(tasks) > 1 else min(workers, len(trials))
            parts += [(trials, by_split, (k, n_parts)) for k in range(n_parts)]
        streams = getattr(joblib.parallel.get_active_backend()[0], "supports_return_generator", False)
        parallel = Parallel(self.n_jobs, return_as="generator" if streams else "list")
        results = parallel(delayed(replace(self, n_jobs=None)._run_task)(*part) for part in parts)
        for (outcomes, _), (trials, *_) in zip(results, parts, strict=True):
            for trial, outcome in zip(trials, outcomes, strict=True):
                trial.outcome = outcome or trial.outcome
            count(len(outcomes) - outcomes.count(None))

    def _run_task(
        self, trials: list[Trial], by_split: bool, part: tuple[int, int] = (0, 1), count: Callable[[int], object] = int
    ) -> tuple[list[Outcome | None], float]:
        """Returns the trials' outcomes, and the seconds in earlier steps."""
        started = perf_counter()
        fold, own = None, {trial: trial for trial in trials}
        paths = Paths(self.X, self.sample_weight, self.n_jobs, self._methods, self.on_train, part)
        if by_split:
            first = trials[0]
            given = [self._take(first.candidate, rows, first.split) for rows in (first.split.train, first.split.test)]
            with self._failing(trials):
                fold = _Fold(self, trials, *given)
            if fold is None:
                return [trial.outcome for trial in trials], 0.0
            own = {Trial(svm_of(trial.candidate), fold.split): trial for trial in trials}
            methods = self._methods if len(fold.split.test) else lambda svm: None
            paths = replace(paths, X=fold.X, sample_weight=fold.sample_weight, methods=methods)
        serial = perf_counter() - started

        key = cache(gram_key)
        for group in grouped(own, lambda trial: key(trial.candidate)):
            with closing(self._fits(paths, group, own)) as fits:
                for fitted in fits:
                    self._judge(own[fitted.trial], fitted, fold, serial / len(trials))
                    count(1)
        return [trial.outcome for trial in trials], serial

    def _methods(self, svm: Any) -> set[str] | None:
        return None if self.keeps_models else self.wanted.methods(svm)

    def _fits(self, paths: Paths, group: list[Trial], originals: dict[Trial, Trial]) -> Generator[Fitted, None, None]:
        with self._failing([originals[trial] for trial in group]):
            yield from paths.fit(group)

    @contextmanager
    def _failing(self, trials: list[Trial]) -> Iterator[None]:
        """As `error_score` says, an error is raised, or is recorded for those of the trials that are unfinished."""
        try:
            yield
        except Exception as error:
            if self.error_score == "raise":
                if self.explain is not None and len(trials) == 1:
                    error.add_note(self.explain(trials[0]))
                raise
            for trial in trials:
                trial.outcome = trial.outcome or Outcome([], error=format_exc())

    def _take(self, candidate: Any, rows: Indices, split: Split) -> Any:
        if not get_tags(candidate).input_tags.pairwise:
            return _safe_indexing(self.X, rows)
        return (self.X if sp.issparse(self.X) else np.asarray(self.X))[np.ix_(rows, split.train)]

    def _judge(self, trial: Trial, fitted: Fitted, fold: "_Fold | None", seconds: float) -> None:
        split, model, violation = trial.split, fitted.model, fitted.violation
        seconds += fitted.seconds
        sides = (split.test, split.train)[: 1 + self.on_train]
        if type(model) is list:
            started = perf_counter()
            answers = [self.wanted.of(one, None, split.y, rows) for one, rows in zip(model, sides, strict=True)]
            trial.outcome = Outcome(answers, seconds, perf_counter() - started, violation, fitted.shortfall)
            return

        if model is None:
            started = perf_counter()
            model, fold = self._fit_alone(trial), None
            if model is None:
                return
            seconds, violation = perf_counter() - started, svm_of(model).kkt_.violation
        started = perf_counter()
        if fold is not None and fold.sides:
            answers = [self.wanted.of(model, X, split.y, rows) for X, rows in zip(fold.sides, sides, strict=True)]
            model = fold.whole(model, own_steps=True) if self.keeps_models else None
        else:
            model = model if fold is None else fold.whole(model, own_steps=self.keeps_models)
            answers = [self.wanted.of(model, self._take(model, rows, split), split.y, rows) for rows in sides]
        kept = model if self.keeps_models else None
        trial.outcome = Outcome(answers, seconds, perf_counter() - started, violation, fitted.shortfall, kept)

    def _fit_alone(self, trial: Trial) -> Any:
        """None if it fails."""
        model, split = clone(trial.candidate), trial.split
        X, y = self._take(model, split.train, split), None if split.y is None else _safe_indexing(split.y, split.train)
        weights = {} if self.sample_weight is None else {weights_name(model): self.weights_of(split)}
        with self._failing([trial]):
            return model.fit(X, y, **weights)
        return None

    def weights_of(self, split: Split) -> Any:
        return None if self.sample_weight is None else _safe_indexing(self.sample_weight, split.train)


def _needs_own_rows(candidate: Any) -> bool:
    """Whether its fits must be shown their training rows alone, as a pipeline's earlier steps must.

    So must a kernel function, which may adapt to the rows that it is given. With an indefinite kernel, even the
    rounding of a value could lead to another local optimum.
    """
    if type(candidate) is Pipeline:
        return True
    kernel = getattr(candidate, "kernel", "linear")
    return callable(kernel) or (kernel != "precomputed" and not _is_semidefinite(candidate))


def _is_semidefinite(svm: Any) -> bool:
    kernel, coef0 = getattr(svm, "kernel", "linear"), getattr(svm, "coef0", 0.0)
    is_named = isinstance(kernel, str) and kernel in KERNELS and isinstance(coef0, Real)
    return is_named and KERNELS[kernel](coef0=float(coef0)).semidefinite


class _Fold:
    """One split's rows as its SVMs see them, after a pipeline's earlier steps have been fitted on it."""

    def __init__(self, job: Job, trials: list[Trial], X: Any, X_test: Any) -> None:
        candidate, split = trials[0].candidate, trials[0].split
        y = None if split.y is None else _safe_indexing(split.y, split.train)
        self.pipeline = clone(candidate) if type(candidate) is Pipeline else None
        self.steps = [] if self.pipeline is None else self.pipeline.steps[:-1]
        transformers = [step for _, step in self.steps if step is not None and step != "passthrough"]
        for step in transformers:
            X = step.fit_transform(X, y) if hasattr(step, "fit_transform") else step.fit(X, y).transform(X)
        # The rows to be scored, as the SVM sees them; or none, if the whole candidate is to be asked.
        self.sides = [] if job.wanted.calls_user else [X_test]
        if self.sides and job.on_train:  # `transform` need not repeat what `fit_transform` gave
            self.sides.append(job._take(candidate, split.train, split))
        try:
            for step in transformers:
                self.sides = [step.transform(rows) for rows in self.sides]
        except Exception:  # as of an unknown category: each scorer will meet it again, and report it as its own
            self.sides = []

        n_rows = count_rows(X)
        self.X = X
        self.sample_weight = job.weights_of(split)
        self.split = Split(np.arange(n_rows), np.empty(0, np.intp), y)
        svms = {svm_of(trial.candidate) for trial in trials}
        need_no_model = all(isinstance(svm, KernelSVM) and _is_semidefinite(svm) and job._methods(svm) for svm in svms)
        if (
            transformers
            and need_no_model
            and len(self.sides) == 1
            and y is not None
            and _can_stack(X, self.sides[0], len(y))
        ):
            self._stack(self.sides[0])

    def _stack(self, X_test: Any) -> None:
        """Let the held-out rows join the Gram matrix, with no weight and a borrowed target."""
        n_rows, n_test = len(self.split.train), X_test.shape[0]
        self.X = sp.vstack([self.X, X_test], "csr") if sp.issparse(self.X) else np.concatenate([self.X, X_test])
        y = _safe_indexing(self.split.y, np.append(self.split.train, np.zeros(n_test, np.intp)))
        self.split = Split(self.split.train, np.arange(n_rows, n_rows + n_test), y)
        if self.sample_weight is not None:
            self.sample_weight = np.append(self.sample_weight, np.zeros(n_test))

    def whole(self, svm: Any, own_steps: bool) -> Any:
        """The fitted candidate that ends with this SVM."""
        if self.pipeline is None:
            return svm
        pipeline = copy(self.pipeline)
        pipeline.steps = [*(deepcopy(self.steps) if own_steps else self.steps), (self.pipeline.steps[-1][0], svm)]
        return pipeline


def _can_stack(X: Any, X_test: Any, n_rows: int) -> bool:
    are_tables = (type(X) is type(X_test) is np.ndarray) or (sp.issparse(X) and sp.issparse(X_test))
    return are_tables and X.ndim == 2 and X.shape == (n_rows, *X_test.shape[1:]) and X.dtype == X_test.dtype


def score_tables(outcomes: list[Outcome], job: Job) -> list[dict[str, np.ndarray]]:
    """For the held-out rows and, if they were scored, the training rows: each metric's scores, by trial.

    It reports the fits that failed, in scikit-learn's words where callers' warning filters may match them.
    """
    errors = Counter(outcome.error for outcome in outcomes if outcome.error)
    details = "\n".join(f"{count} fits failed with the following error:\n{error}" for error, count in errors.items())
    if errors.total() == len(outcomes):
        raise ValueError(f"\nAll the {len(outcomes)} fits failed. Set error_score='raise' to debug them.\n{details}")
    if errors:
        warn(
            f"\n{errors.total()} fits failed out of a total of {len(outcomes)}.\n"
            f"Their scores are set to {job.error_score}. Set error_score='raise' to debug them.\n{details}",
            FitFailedWarning,
        )
    found = [outcome.answers[0] for outcome in outcomes if outcome.answers]
    names = next((scores for scores in found if scores.keys() != {"score"}), found[0])  # a function may name its own
    answers = [outcome.answers or [{}, {}] for outcome in outcomes]
    return [
        {name: np.array([scores[side].get(name, job.error_score) for scores in answers]) for name in names}
        for side in range(1 + job.on_train)
    ]
