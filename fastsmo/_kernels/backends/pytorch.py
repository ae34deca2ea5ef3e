"""Kernel products through PyTorch: on a CUDA GPU or, for tests, on the CPU."""

import os
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import scipy.sparse as sp

try:
    import torch
except ImportError as error:
    raise ImportError("This device needs PyTorch: pip install torch") from error

from fastsmo._checks.typing import Floats, Indices, Matrix
from fastsmo._checks.warn import warn
from fastsmo._engine._rows import Rows
from fastsmo._engine._runtime import Team
from fastsmo._engine._votes import vote
from fastsmo._kernels.backends.base import Backend, Products
from fastsmo._kernels.backends.torch_tiles import FAR, DenseRows, DeviceRows, Side, device_rows, tiles, weighted_sums
from fastsmo._kernels.expanded import Expanded
from fastsmo._kernels.kernels import Kernel

TILE_VALUES = {"cuda": 1 << 24, "cpu": 1 << 18}
MOST_OUTPUTS = 1 << 13  # a pack's weights are made dense, so models of over 128 classes predict on the CPU
TRIAL_ROWS = 256

# How far a float64 sum's error can pass the CPU's bound (src/gram/_bounds.pxd), in whatever order PyTorch adds.
#
# The centre, the norms and the links' formulas are the CPU's, so errors in overlaps grow as they do there.
# Only the counts of roundings differ:
# - An overlap's term goes through at most d + 10, for d features. The CPU counts min(d, 128) + d // 8 + 10, which is
#   over an eighth of that. In a sparse layout both count a row's entries, since adding an exact zero rounds nothing.
# - A term of a sum of m values goes through at most m + 8, the link's own among them. The CPU counts 31.5 + m / 16.
# - The bound caps a far row's share, since such rows are measured by subtraction. So they are here: a distance t then
#   has a relative error of d + 10 roundings, and t exp(-t) is under a half. Pairs that are skipped err by exp(-45).
FLOAT64_FACTOR = 16.0


def make_backend(device: str, least_cycles: float) -> Backend:
    if device == "torch:cpu":
        return TorchBackend(torch.device("cpu"), least_cycles)
    if not torch.cuda.is_available():
        cause = "finds no CUDA GPU" if torch.backends.cuda.is_built() else "was built without CUDA"
        raise RuntimeError(f"device={device!r} needs a GPU, but PyTorch {torch.__version__} {cause}.")
    number = device.partition(":")[2]
    count = torch.cuda.device_count()
    index = int(number) if number else torch.cuda.current_device()
    if index >= count:
        raise RuntimeError(f"There is no device {device!r}: PyTorch finds {count} GPU(s), numbered from 0.")
    return TorchBackend(torch.device("cuda", index), least_cycles)


@contextmanager
def working_on(device: torch.device) -> Iterator[None]:
    """Shields the work from the caller's autocast, autograd and current GPU."""
    current = torch.cuda.device(device) if device.type == "cuda" else nullcontext()
    try:
        with current, torch.no_grad(), torch.autocast(device.type, enabled=False):
            yield
    except torch.cuda.OutOfMemoryError as error:
        traceback.clear_frames(error.__traceback__)  # they hold tiles
        raise MemoryError(
            f"{device} has too little free memory. It must hold X, a float32 copy of dense X, and about 1 GB of "
            'tiles. Free some, pass X as float32, or use device="cpu".'
        ) from error


def can_fuse(device: torch.device) -> bool:
    if device.type == "cpu":
        is_fit = os.environ.get("TRITON_INTERPRET") == "1"
    else:  # TF32 tensor cores began with Ampere
        is_fit = torch.version.hip is None and torch.cuda.get_device_capability(device)[0] >= 8
    return is_fit and find_spec("triton") is not None


class TorchBackend(Backend):
    """Predictions are made in float64 alone."""

    def __init__(self, device: torch.device, least_cycles: float) -> None:
        self.device = device
        self.least_cycles = least_cycles
        self.room = TILE_VALUES[device.type]

    def open(self, X: Matrix, rows: Rows) -> Products:
        return TorchProducts(self, X, rows)

    def sums(self, expanded: Expanded, X: Matrix, team: Team) -> Floats:
        if _count_outputs(expanded) > MOST_OUTPUTS:
            return super().sums(expanded, X, team)
        with working_on(self.device):
            return np.concatenate(list(self._predict(expanded, X, team)), axis=1)

    def winners(self, expanded: Expanded, X: Matrix, intercept: Floats, n_classes: int, team: Team) -> Indices:
        if _count_outputs(expanded) > MOST_OUTPUTS:
            return super().winners(expanded, X, intercept, n_classes, team)
        with working_on(self.device):
            outputs = (sums + intercept[:, None] for sums in self._predict(expanded, X, team))
            return np.concatenate([np.where(np.isfinite(one).all(axis=0), vote(one, n_classes), -1) for one in outputs])

    def _whole(self, X: Matrix, rows: Rows) -> Side:
        matrix = device_rows(X, rows, self.device, self.room)
        return Side(matrix, matrix.select(np.arange(rows.count)))

    def _predict(self, expanded: Expanded, X: Matrix, team: Team) -> Iterator[Floats]:
        """[output, row], for one piece of X after another."""
        vectors = self._whole(expanded.vectors, expanded.rows)
        n_outputs = _count_outputs(expanded)
        coef = sp.csr_array(expanded.outputs.arrays(), shape=(n_outputs, expanded.rows.count)).T.tocsr()
        is_sparse = sp.issparse(expanded.vectors)
        row_values = X.nnz // X.shape[0] if is_sparse and sp.issparse(X) else X.shape[1]
        step = max(self.room // (row_values + n_outputs), 1)
        for first in range(0, X.shape[0], step):
            piece = X[first : first + step]
            rows = expanded.queries(piece, team)
            if is_sparse != sp.issparse(piece):
                piece = sp.csr_array(piece) if is_sparse else piece.toarray()
            queries = self._whole(piece, rows)
            sums = torch.zeros((n_outputs, rows.count), dtype=torch.float64, device=self.device)
            for run in vectors.matrix.packs(vectors.chosen):
                weights = torch.from_numpy(coef[run].toarray()).to(self.device).T
                for span, values in tiles(expanded.kernel, queries, vectors.part(run), torch.float64):
                    sums[:, span] += weights @ values.T
            yield sums.cpu().numpy()


def _count_outputs(expanded: Expanded) -> int:
    return len(expanded.outputs.arrays()[2]) - 1


class TorchProducts(Products):
    """The search's float32 sums claim no accuracy at all, so no setting of TF32 can reach the certificate."""

    error_factors = Products.UNBOUNDED, FLOAT64_FACTOR

    def __init__(self, backend: TorchBackend, X: Matrix, rows: Rows) -> None:
        super().__init__(backend.least_cycles)
        self.device = backend.device
        self.room = backend.room
        self.X = X
        self.rows = rows
        self.active: Side | None = None
        self.is_fused: bool | None = None  # until it has been tried

    def set_rows(self, rows: Indices) -> None:
        with working_on(self.device):
            matrix = self.active.matrix if self.active else device_rows(self.X, self.rows, self.device, self.room)
            self.active = _side(matrix, rows)

    def apply(self, ids: Indices, weights: Floats, in_float64: bool) -> Floats:
        assert self.active is not None
        with working_on(self.device):
            packed = _side(self.active.matrix, ids)
            scale = torch.from_numpy(weights).to(self.device)
            if in_float64 or self.kernel.link != "decay" or self.kernel.gamma * self.rows.largest_norm <= FAR:
                return self._sums(self.active, packed, scale, in_float64)
            # Cancellation would leave a far row's float32 values too wrong even to search with.
            rows = self.active.chosen.on_host
            sums = np.empty(len(rows))
            is_far = self.kernel.gamma * self.rows.norms[rows] > FAR
            for chosen, in_float64 in ((is_far, True), (~is_far, False)):
                if chosen.any():
                    sums[chosen] = self._sums(_side(packed.matrix, rows[chosen]), packed, scale, in_float64)
            return sums

    def _sums(self, streamed: Side, packed: Side, weights: torch.Tensor, in_float64: bool) -> Floats:
        if not in_float64 and self.is_fused is None:
            self.is_fused = self._fusing_works(streamed, packed, weights)
        if not in_float64 and self.is_fused:
            return self._fused_sums(streamed, packed, weights).cpu().numpy()
        dtype = torch.float64 if in_float64 else torch.float32
        return weighted_sums(self.kernel, streamed, packed, weights, dtype).cpu().numpy()

    def _fused_sums(self, streamed: Side, packed: Side, weights: torch.Tensor) -> torch.Tensor:
        from fastsmo._kernels.backends import triton_sums

        matrix = streamed.matrix
        rows = streamed.chosen.on_device
        ids = packed.chosen.on_device
        assert isinstance(matrix, DenseRows)
        return triton_sums.weighted_sums(self.kernel, matrix.rounded, matrix.norms, rows, ids, weights)

    def _fusing_works(self, streamed: Side, packed: Side, weights: torch.Tensor) -> bool:
        """Triton compiles on the user's machine, which may lack a C compiler. So try it on a few rows."""
        if not (isinstance(streamed.matrix, DenseRows) and can_fuse(self.device)):
            return False
        few = slice(TRIAL_ROWS)
        streamed = streamed.part(few)
        packed = packed.part(few)
        weights = weights[few]
        expected = weighted_sums(self.kernel, streamed, packed, weights, torch.float64)
        try:
            error = float((self._fused_sums(streamed, packed, weights) - expected).abs().max())
        except torch.cuda.OutOfMemoryError:
            raise
        except Exception as failure:
            cause = f"it failed with {failure!r}"
        else:
            largest = _largest_value(self.kernel, self.rows.largest_norm)
            if error <= 1e-3 * largest * float(weights.abs().sum()):
                return True
            cause = "its sums differ from the reference"
        warn(f"fastsmo's Triton kernel cannot be used, as {cause}. Plain PyTorch takes its place, and is slower.")
        return False

    def release(self) -> None:
        was_used = self.active is not None
        self.active = None
        if was_used and self.device.type == "cuda":
            with torch.cuda.device(self.device):
                torch.cuda.empty_cache()


def _side(matrix: DeviceRows, ids: Indices) -> Side:
    return Side(matrix, matrix.select(ids))


def _largest_value(kernel: Kernel, norm: float) -> float:
    """No value between rows with norms up to this is larger."""
    if kernel.link not in ("identity", "power"):
        return 1.0
    return float(replace(kernel, coef0=abs(kernel.coef0)).diagonal(np.array([norm]))[0])
