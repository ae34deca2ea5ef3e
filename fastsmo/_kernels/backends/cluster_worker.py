"""What a Dask worker holds and computes. It is the CPU's own code, so the CPU's error bound covers it."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from fastsmo._checks.typing import Floats, Matrix
from fastsmo._engine._expansion import Expansion
from fastsmo._engine._outputs import sparse_outputs
from fastsmo._engine._rows import Rows
from fastsmo._engine._runtime import Team
from fastsmo._engine._simd import in_use
from fastsmo._kernels.expanded import Expanded
from fastsmo._kernels.kernels import Kernel


class Layout(NamedTuple):
    """How the client has laid out its rows. The error bound counts on the same centre and the same entries."""

    centre: Floats | None
    overlap: int
    sparse: bool

    def arrange(self, X: Matrix, team: Team) -> Rows:
        return Rows(X, self.centre, self.overlap, team, sparse=self.sparse)


def serve(number: int, block: Any, *arguments: Any) -> tuple[int, Any]:
    """The one kind of task."""
    return number, block.serve(*arguments)


def _size(X: Matrix) -> int:
    return X.data.nbytes + X.indices.nbytes if sp.issparse(X) else X.nbytes


@dataclass
class Request:
    """What a product asks of every block."""

    kernel: Kernel
    vectors: Matrix
    weights: Floats
    in_float64: bool

    def __sizeof__(self) -> int:
        return _size(self.vectors) + self.weights.nbytes


class TrainingBlock:
    """Some training rows. Dask may copy it to another worker, or to disk."""

    def __init__(self, X: Matrix, layout: Layout, threads: int) -> None:
        self.X = X
        self.layout = layout
        self.threads = threads
        self.arranged: dict[bytes, Rows] = {}  # the rows of the latest request

    def __reduce__(self) -> tuple[Any, ...]:
        return TrainingBlock, (self.X, self.layout, self.threads)

    def __sizeof__(self) -> int:
        return _size(self.X)

    def serve(self, active: bytes, request: Request) -> tuple[Floats, str]:
        """K[active, vectors] @ weights, and the instruction set that made it. `active` has a bit for each row."""
        team = Team(self.threads)
        if (rows := self.arranged.get(active)) is None:
            self.arranged = {}
            is_active = np.unpackbits(np.frombuffer(active, np.uint8), count=self.X.shape[0]).view(bool)
            rows = self.layout.arrange(self.X if is_active.all() else self.X[np.flatnonzero(is_active)], team)
            self.arranged = {active: rows}
        if not request.in_float64:
            rows.keep_rounded(team)
        count = len(request.weights)
        outputs = sparse_outputs(request.weights, np.arange(count), [0, count])
        vectors = self.layout.arrange(request.vectors, team)
        sums = Expansion(vectors, request.kernel, outputs, request.in_float64, team).sums(rows, team)[0]
        return sums if request.in_float64 else sums.astype(np.float32), in_use()


@dataclass
class ModelCopy:
    """A model's support vectors, packed once for all the rows that it is sent."""

    expanded: Expanded
    threads: int

    def __sizeof__(self) -> int:
        return _size(self.expanded.vectors)

    def serve(self, X: Matrix, ballot: tuple[Floats, int] | None) -> Any:
        """The winners, given the intercepts and the number of classes; or else the sums."""
        team = Team(self.threads)
        return self.expanded.sums(X, team) if ballot is None else self.expanded.winners(X, *ballot, team)
