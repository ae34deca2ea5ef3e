"""The search for a small model: grow a reduced set until it agrees with the original, and then prune it."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import islice
from typing import Any

import numpy as np
import scipy.sparse as sp
from threadpoolctl import threadpool_limits

from fastsmo._checks.sparse import csr_array
from fastsmo._checks.typing import Floats, Indices, Matrix
from fastsmo._engine._planes import project
from fastsmo._engine._runtime import Team
from fastsmo._model.model import Model
from fastsmo._model.pairs import pair_of_coefficient
from fastsmo._model.predictors import Hardware
from fastsmo._training.agreement import HeldOut, Judge, Verdict
from fastsmo._training.reduced_set import Mapper, ReducedSet

LEAST_HELD, MOST_HELD, MOST_DRAWN = 1_000, 10_000, 30_000  # rows of X
LEAST_FITTED, FITTED_FOR_EACH_VECTOR = 7_000, 0.6  # of the original; more rows gain little
ROWS_FOR_EACH_IN_A_BUDGET = 6
NEAR_QUANTILE = 0.04  # so many of the rows count as near the boundary
FIRST_VECTORS = 32
MOST_IN_A_PAIR = 5_000
LEAST_GROWTH = 1.1
MOST_GROWTH = 2
SURPLUS = 1.6  # about the factor that pruning takes off, at no cost in agreement
PRUNING_STEP = 0.12
CLEAR_FAILURE = 1.2  # a smaller excess may be chance, so pruning goes on

Progress = Callable[[int, Verdict], None]  # told of each size that is judged


def split_rows(model: Model, X: Matrix, wanted: int, random: np.random.RandomState) -> tuple[Matrix, HeldOut]:
    """Rows to fit and rows to judge on, dense or sparse as the model's vectors are.

    If the first are fewer than are `wanted`, the model's own vectors join them, but never one that is judged on.
    """
    n_rows, n_drawn = X.shape[0], min(2 * wanted, MOST_DRAWN)  # the rows that matter least are dropped later
    n_held = min(max(n_rows - n_drawn, n_rows // 4, min(n_rows // 2, LEAST_HELD)), MOST_HELD)
    vectors = model.vectors
    sample = X[random.permutation(n_rows)[: n_held + n_drawn]]
    if sp.issparse(sample) != sp.issparse(vectors):
        sample = sample.toarray() if sp.issparse(sample) else csr_array(sample)
    if not vectors.shape[0]:
        return sample[n_held:], HeldOut(sample[:n_held], np.full(n_held, -1))
    probe = random.uniform(1, 2, (1, X.shape[1]))  # rows with the same product are taken as equal
    vector_keys, row_keys = (project(rows.astype(np.float64), probe, Team(1))[0] for rows in (vectors, sample))
    held = HeldOut(sample[:n_held], _lone_matches(row_keys, vector_keys)[:n_held])
    room = max(wanted - (len(row_keys) - n_held), 0)
    both = [sample[n_held:], vectors[random.permutation(np.flatnonzero(~np.isin(vector_keys, row_keys)))[:room]]]
    return sp.vstack(both, "csr") if sp.issparse(vectors) else np.vstack(both), held


def _lone_matches(keys: Floats, others: Floats) -> Indices:
    """Where each key is among the others; or −1 unless both have it just once. New rows may meet a repeated one."""
    _, groups = np.unique(np.append(keys, others), return_inverse=True)
    own = groups[: len(keys)]
    theirs = groups[len(keys) :]
    places = np.full(len(groups), -1)
    places[theirs] = np.arange(len(others))
    return np.where((np.bincount(own)[own] == 1) & (np.bincount(groups)[own] == 2), places[own], -1)


def rows_to_fit(model: Model, budget: int | None) -> int:
    wanted = FITTED_FOR_EACH_VECTOR * len(model.support) if budget is None else ROWS_FOR_EACH_IN_A_BUDGET * budget
    return min(max(LEAST_FITTED, int(wanted)), MOST_DRAWN)


@contextmanager
def threads_for_blocks(threads: int) -> Iterator[Mapper]:
    """Each block of work gets one thread, in BLAS too. So no sum depends on how many there are."""

    def spread(function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
        waiting = iter(items)
        running = deque(pool.submit(function, item) for item in islice(waiting, threads))
        while running:  # only a few results are held at a time, and Ctrl-C waits only for those
            result = running.popleft().result()
            running.extend(pool.submit(function, item) for item in islice(waiting, 1))
            yield result

    with threadpool_limits(1, "blas"), ThreadPoolExecutor(threads) as pool:
        yield spread if threads > 1 else map


def empty_set(
    model: Model,
    rows: Matrix,
    wanted: int,
    has_labels: bool,
    hardware: Hardware,
    spread: Mapper,
    random: np.random.RandomState,
) -> ReducedSet:
    """Ready to fit the model's outputs on those of the rows that matter most."""
    own_pairs = pair_of_coefficient(len(model.counts))

    def class_and_own_outputs(outputs: Floats) -> Floats:
        classes = model.vote(outputs) if len(model.counts) > 1 else np.zeros(outputs.shape[1], np.intp)
        return np.column_stack([classes, np.take_along_axis(outputs.T, own_pairs[classes], axis=1)])

    table = model.decision(rows, hardware, class_and_own_outputs)
    classes = table[:, 0].astype(np.intp)
    targets = table[:, 1:]
    importance = _importance(targets) if has_labels else np.ones(targets.shape)
    chances = _chances(importance.max(axis=1), wanted)
    kept = np.flatnonzero(random.random(len(chances)) < chances)
    kept = kept[classes[kept].argsort(kind="stable")]
    return ReducedSet(model, rows[kept], classes[kept], targets[kept], importance[kept] / chances[kept, None], spread)


def _importance(targets: Floats) -> Floats:
    """Only a row near the boundary can change its label."""
    distances = np.abs(targets)
    nearest = distances.min(axis=1)
    near = max(np.quantile(nearest, NEAR_QUANTILE), 0.1 * nearest.mean()) or 1.0
    return (1 + distances / near) ** -2


def _chances(importance: Floats, count: int) -> Floats:
    """Of keeping each row: about `count` in all, and in proportion to their importance wherever that is under 1."""
    if len(importance) <= count:
        return np.ones(len(importance))
    falling = np.sort(importance)[::-1]
    thresholds = falling[::-1].cumsum()[::-1][:count] / np.arange(count, 0, -1)  # if all the earlier rows are certain
    return np.minimum(importance / thresholds.min(), 1)


class Search:
    """Over the sizes of one reduced set, which must start empty."""

    def __init__(self, vectors: ReducedSet, judge: Judge, random: np.random.RandomState, progress: Progress) -> None:
        self.vectors = vectors
        self.judge = judge
        self.random = random
        self.progress = progress

    def smallest(self, most: int) -> tuple[Model, Verdict] | None:
        """None if no model of at most so many vectors agrees."""
        vectors = self.vectors
        size = FIRST_VECTORS
        while True:
            if not self._grow(min(size, int(SURPLUS * most))):
                return None
            model = vectors.model()
            verdict = self._judge(model)
            if verdict.passes:
                break
            # The disagreement falls about as fast as the number of vectors rises.
            size = math.ceil(len(vectors) * np.clip(verdict.excess, LEAST_GROWTH, MOST_GROWTH))
        for smaller in vectors.pruned(PRUNING_STEP):
            its_verdict = self._judge(smaller)
            if its_verdict.passes:
                model = smaller
                verdict = its_verdict
            elif its_verdict.excess > CLEAR_FAILURE:
                break
        return (model, verdict) if len(model.support) <= most else None

    def best(self, budget: int) -> tuple[Model, Verdict]:
        vectors = self.vectors
        most = 2 * budget + FIRST_VECTORS
        while self._grow(min(max(FIRST_VECTORS, int(MOST_GROWTH * len(vectors))), most)):
            self._judge(vectors.model())
        model = vectors.model()
        for model in vectors.pruned(PRUNING_STEP, budget):
            self._judge(model)
        return model, self._judge(model)

    def _grow(self, size: int) -> bool:
        """Towards this size, with rows drawn in proportion to their errors. False if it adds none."""
        vectors = self.vectors
        largest = max(len(pair.members) for pair in vectors.pairs)
        count = min(size, MOST_IN_A_PAIR * max(len(vectors), 1) // max(largest, 1)) - len(vectors)
        if count <= 0.02 * len(vectors):
            return False
        errors = vectors.errors()
        errors[vectors.chosen] = 0
        candidates = np.flatnonzero(errors > 0)
        if len(candidates):
            arrivals = np.log(self.random.exponential(size=len(candidates))) - np.log(errors[candidates])
            vectors.add(candidates[arrivals.argsort()[:count]])
        return len(candidates) > 0

    def _judge(self, model: Model) -> Verdict:
        verdict = self.judge.verdict(model)
        self.progress(len(model.support), verdict)
        return verdict
