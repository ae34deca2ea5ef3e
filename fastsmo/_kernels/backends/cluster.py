"""Kernel products on the workers of the current Dask client. Each holds a block of the rows."""

import math
import pickle
from typing import Any

import numpy as np

from fastsmo._checks.typing import Floats, Indices, Matrix
from fastsmo._engine._rows import Rows
from fastsmo._engine._runtime import Team
from fastsmo._engine._simd import in_use
from fastsmo._engine._tiles import OVERLAPS
from fastsmo._kernels.backends.base import Backend, Products
from fastsmo._kernels.backends.cluster_crew import Crew, current_client, is_in_task, running_workers
from fastsmo._kernels.backends.cluster_worker import Layout, ModelCopy, TrainingBlock
from fastsmo._kernels.expanded import Expanded

# Rows are dealt in stripes, so that each block gets its share of any class, fold or active set.
STRIPE_ROWS = 61
PIECE_CYCLES = 2e9  # of a prediction, for one thread at a time: an interrupted one soon leaves the workers free
# A float32 sum is rounded once more for the trip, and the CPU's bound allows for at least 31 roundings.
SAME_VECTORS = (1.04, 1.0)
# Narrower vectors add more terms in each lane: at worst 270 roundings where the client's bound counts 78.
OTHER_VECTORS = (4.0, 4.0)


def make_backend(device: str, least_cycles: float) -> Backend:
    if is_in_task():  # the cluster is being shared out already, and this task may hold a worker's only thread
        return ClusterBackend(None, math.inf)
    client = current_client()
    if not running_workers(client):
        raise RuntimeError("The Dask cluster has no workers. If they are starting, call client.wait_for_workers(1).")
    return ClusterBackend(client, least_cycles)


class ClusterBackend(Backend):
    def __init__(self, client: Any, least_cycles: float) -> None:
        self.client, self.least_cycles = client, least_cycles

    def open(self, X: Matrix, rows: Rows) -> Products:
        return ClusterProducts(self.client, X, rows, self.least_cycles)

    def sums(self, expanded: Expanded, X: Matrix, team: Team) -> Floats:
        return super().sums(expanded, X, team) if self.client is None else self._predict(expanded, X, None)

    def winners(self, expanded: Expanded, X: Matrix, intercept: Floats, n_classes: int, team: Team) -> Indices:
        if self.client is None:
            return super().winners(expanded, X, intercept, n_classes, team)
        return self._predict(expanded, X, (intercept, n_classes))

    def _predict(self, expanded: Expanded, X: Matrix, ballot: tuple[Floats, int] | None) -> Any:
        row_cycles = expanded.rows.count * (1 + expanded.rows.mean_entries / 16)
        pieces: dict[int, slice] = {}
        results = []

        def arguments(number: int, is_new: bool) -> tuple[Any, ...]:
            return expanded if is_new else None, X[pieces[number]], ballot

        with Crew(self.client, ModelCopy) as crew:
            shares = np.cumsum([0, *crew.threads])
            step = int(shares[-1] * max(PIECE_CYCLES / row_cycles, 64))
            for first in range(0, X.shape[0], step):
                ends = first + shares * min(step, X.shape[0] - first) // shares[-1]
                pieces = {k: slice(ends[k], ends[k + 1]) for k in np.flatnonzero(np.diff(ends)).tolist()}
                answers = crew.ask(pieces, arguments)
                results += [answers[number] for number in pieces]
        return np.concatenate(results, axis=-1)


class ClusterProducts(Products):
    """A round sends every worker the rows that moved, and each sends back the sums of its own active rows."""

    error_factors = SAME_VECTORS

    def __init__(self, client: Any, X: Matrix, rows: Rows, least_cycles: float) -> None:
        super().__init__(least_cycles)
        self.client, self.X, self.rows = client, X, rows
        self.crew: Crew | None = None

    def _deal(self, crew: Crew) -> None:
        """Give each row a block, with a stripe for each thread in turn, and a position within that block."""
        turns = np.repeat(np.arange(len(crew.threads), dtype=np.int16), crew.threads)
        self.block_of = turns[np.arange(self.rows.count) // STRIPE_ROWS % len(turns)]
        self.blocks, self.position = _grouped(self.block_of), np.empty(self.rows.count, np.int32)
        for block in self.blocks.values():
            self.position[block] = np.arange(len(block))

    def set_rows(self, rows: Indices) -> None:
        if self.crew is None:
            crew = Crew(self.client, TrainingBlock)
            self._deal(crew)
            self.crew = crew
        self.active, self.places, self.is_sent = rows, _grouped(self.block_of[rows]), False
        self.unsorting = np.empty(len(rows), np.intp)  # from the blocks' sums, laid end to end
        self.unsorting[np.concatenate(list(self.places.values()))] = np.arange(len(rows))

    def apply(self, ids: Indices, weights: Floats, exact: bool) -> Floats:
        assert self.crew is not None
        request = pickle.dumps((self.kernel, self.X[ids], weights, exact), pickle.HIGHEST_PROTOCOL)
        layout = Layout(self.rows.centre, OVERLAPS[self.kernel.overlap], self.rows.sparse)

        def arguments(number: int, is_new: bool) -> tuple[Any, ...]:
            upload = (self.X[self.blocks[number]], layout) if is_new else None
            active = self.position[self.active[self.places[number]]] if is_new or not self.is_sent else None
            return upload, active, request

        answers = self.crew.ask(self.places, arguments)
        self.is_sent = True
        if any(level != in_use() for _, level in answers.values()):
            self.error_factors = OTHER_VECTORS
        return np.concatenate([answers[number][0] for number in self.places]).take(self.unsorting)

    def release(self) -> None:
        if self.crew is not None:
            self.crew.release()


def _grouped(keys: np.ndarray) -> dict[int, Indices]:
    """The places that hold each key."""
    groups = np.split(keys.argsort(kind="stable"), np.bincount(keys).cumsum()[:-1])
    return {key: places for key, places in enumerate(groups) if len(places)}
