"""Kernel products on the workers of the current Dask client. Each holds a block of the rows."""

import math
from itertools import pairwise
from typing import Any

import numpy as np

from fastsmo._checks.typing import Floats, Indices, Matrix
from fastsmo._engine._rows import Rows
from fastsmo._engine._runtime import Team
from fastsmo._engine._simd import in_use
from fastsmo._engine._tiles import OVERLAPS
from fastsmo._kernels.backends.base import Backend, Products
from fastsmo._kernels.backends.cluster_tasks import Bulk, RemoteBlocks, current_client, is_in_task, running_workers
from fastsmo._kernels.backends.cluster_worker import Layout, ModelCopy, Request, TrainingBlock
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
        self.client = client
        self.least_cycles = least_cycles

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
        results = []
        with RemoteBlocks(self.client, lambda _, threads: ModelCopy(expanded, threads)) as copies:
            shares = np.cumsum([0, *copies.threads])
            step = int(shares[-1] * max(PIECE_CYCLES / row_cycles, 64))
            for first in range(0, X.shape[0], step):
                ends = first + shares * min(step, X.shape[0] - first) // shares[-1]
                numbers = np.flatnonzero(np.diff(ends)).tolist()
                answers = copies.ask({k: (Bulk(X[ends[k] : ends[k + 1]]), ballot) for k in numbers})
                results += [answers[number] for number in numbers]
        return np.concatenate(results, axis=-1)


class ClusterProducts(Products):
    """A trip sends every worker the rows that moved, and each sends back the sums of its own active rows."""

    error_factors = SAME_VECTORS

    def __init__(self, client: Any, X: Matrix, rows: Rows, least_cycles: float) -> None:
        super().__init__(least_cycles)
        self.client = client
        self.X = X
        self.rows = rows
        self.blocks: RemoteBlocks | None = None

    def _deal(self, threads: list[int]) -> None:
        """Give each row a block, with a stripe for each thread in turn."""
        turns = np.repeat(np.arange(len(threads), dtype=np.int16), threads)
        block_of = turns[np.arange(self.rows.count) // STRIPE_ROWS % len(turns)]
        self.order = block_of.argsort(kind="stable")  # the blocks' rows, laid end to end
        ends = np.bincount(block_of).cumsum().tolist()
        self.spans = [slice(first, last) for first, last in pairwise([0, *ends])]
        self.position = np.empty_like(self.order)
        self.position[self.order] = np.arange(len(self.order))

    def _block(self, number: int, threads: int) -> TrainingBlock:
        layout = Layout(self.rows.centre, OVERLAPS[self.kernel.overlap], self.rows.sparse)
        return TrainingBlock(self.X[self.order[self.spans[number]]], layout, threads)

    def set_rows(self, rows: Indices) -> None:
        if self.blocks is None:
            blocks = RemoteBlocks(self.client, self._block)
            self._deal(blocks.threads)
            self.blocks = blocks
        positions = self.position[rows]
        is_active = np.zeros(self.rows.count, bool)
        is_active[positions] = True
        parts = (is_active[span] for span in self.spans)
        self.active = {number: np.packbits(part).tobytes() for number, part in enumerate(parts) if part.any()}
        self.unsorting = is_active.cumsum()[positions] - 1  # from the blocks' sums, laid end to end

    def apply(self, ids: Indices, weights: Floats, in_float64: bool) -> Floats:
        assert self.blocks is not None
        request = Bulk(Request(self.kernel, self.X[ids], weights, in_float64))
        answers = self.blocks.ask({number: (active, request) for number, active in self.active.items()})
        if any(instruction_set != in_use() for _, instruction_set in answers.values()):
            self.error_factors = OTHER_VECTORS
        return np.concatenate([answers[number][0] for number in self.active]).take(self.unsorting)

    def release(self) -> None:
        if self.blocks is not None:
            self.blocks.release()
            self.blocks = None  # it refers to this object, and the cycle would keep X
