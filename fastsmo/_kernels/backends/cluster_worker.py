"""What a Dask worker holds and computes. It is the CPU's own code, so the CPU's error bound covers it."""

import pickle
from typing import Any, NamedTuple

import numpy as np

from fastsmo._checks.typing import Floats, Indices, Matrix
from fastsmo._engine._expansion import Expansion
from fastsmo._engine._outputs import sparse_outputs
from fastsmo._engine._rows import Rows
from fastsmo._engine._runtime import Team
from fastsmo._engine._simd import in_use
from fastsmo._kernels.expanded import Expanded


class Layout(NamedTuple):
    """How the client has laid out its rows. The error bound counts on the same centre and the same entries."""

    centre: Floats | None
    overlap: int
    sparse: bool

    def arrange(self, X: Matrix, team: Team) -> Rows:
        return Rows(X, self.centre, self.overlap, team, sparse=self.sparse)


class TrainingBlock:
    """Some training rows. All that it holds came from the client, so another worker can take its place."""

    def __init__(self, threads: int) -> None:
        self.threads = threads

    def serve(self, upload: tuple[Matrix, Layout] | None, active: Indices | None, request: bytes) -> tuple[Floats, str]:
        """K[active, vectors] @ weights, and the instruction set that made it. None means as before."""
        team = Team(self.threads)
        if upload is not None:
            self.X, self.layout = upload
        if active is not None:
            is_whole = np.array_equal(active, np.arange(self.X.shape[0]))
            self.rows = self.layout.arrange(self.X if is_whole else self.X[active], team)
        kernel, vectors, weights, exact = pickle.loads(request)
        if not exact:
            self.rows.keep_rounded(team)
        outputs = sparse_outputs(weights, np.arange(len(weights)), [0, len(weights)])
        sums = Expansion(self.layout.arrange(vectors, team), kernel, outputs, exact, team).sums(self.rows, team)[0]
        return sums if exact else sums.astype(np.float32), in_use()


class ModelCopy:
    """A model's support vectors, packed once for all the rows that it is sent."""

    def __init__(self, threads: int) -> None:
        self.threads = threads

    def serve(self, upload: Expanded | None, X: Matrix, ballot: tuple[Floats, int] | None) -> Any:
        """The winners, given the intercepts and the number of classes; or else the sums."""
        if upload is not None:
            self.expanded = upload
        team = Team(self.threads)
        return self.expanded.sums(X, team) if ballot is None else self.expanded.winners(X, *ballot, team)
