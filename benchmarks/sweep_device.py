"""A device in this process, so that the sweep and the tests reach the code for devices without PyTorch or Dask."""

from contextlib import contextmanager
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np

from fastsmo._engine._tiles import OVERLAPS
from fastsmo._kernels import backends
from fastsmo._kernels.backends.cluster_worker import Layout, Request, TrainingBlock
from fastsmo._training import trips

LEAST_BOUND = 15 * float(np.finfo(np.float32).eps)  # the CPU's for a float32 sum, as a share of its terms


class LocalProducts(backends.Products):
    """One Dask worker's block, which holds every row. Each float32 sum is `skew` too large, as a share of itself."""

    def __init__(self, X, rows, least_cycles, skew, visits):
        super().__init__(least_cycles)
        self.X = X
        self.rows = rows
        self.skew = skew
        self.visits = visits
        self.error_factors = 1.04 + skew / LEAST_BOUND, 1.0

    def set_rows(self, rows):
        self.active, self.places = np.unique(rows, return_inverse=True)

    def apply(self, ids, weights, in_float64):
        self.visits.append(SimpleNamespace(rows=len(self.active), terms=len(ids), in_float64=in_float64))
        block = TrainingBlock(self.X, Layout(self.rows.centre, OVERLAPS[self.kernel.overlap], self.rows.sparse), 1)
        active = np.packbits(np.bincount(self.active, minlength=self.rows.count) > 0).tobytes()
        sums = block.serve(active, Request(self.kernel, self.X[ids], weights, in_float64))[0][self.places]
        return sums if in_float64 else sums * np.float64(1 + self.skew)

    def release(self):
        self.active = self.places = None


@contextmanager
def local_device(least_cycles=0.0, local_per_root=3, skew=0.0):
    """Within it, device="dask" means this one. It yields a list of the visits.

    The defaults send every product there, and make a small problem take many trips.
    """
    visits = []
    backend = backends.Backend()
    backend.open = lambda X, rows: LocalProducts(X, rows, least_cycles, skew, visits)
    with (
        patch.dict(backends.DEVICES, dask=("cluster", least_cycles)),
        patch.object(backends, "import_module", return_value=SimpleNamespace(make_backend=lambda *_: backend)),
        patch.object(trips, "LOCAL_PER_ROOT", local_per_root),
    ):
        yield visits
