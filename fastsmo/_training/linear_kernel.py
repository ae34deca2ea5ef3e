"""solve_batch for kernel="linear": a problem that defeats the dual solver gets an answer that holds its w."""

import numpy as np
import scipy.sparse as sp

from fastsmo._checks.settings import Settings
from fastsmo._checks.typing import Figures, Floats, Matrix
from fastsmo._engine._batch import FIGURES, WORK, solve_batch
from fastsmo._engine._gram import Gram
from fastsmo._engine._linear import LinearGram, linear_weights
from fastsmo._engine._runtime import Team
from fastsmo._kernels.data import Data, FeatureData
from fastsmo._training.endings import STALLED
from fastsmo._training.formulations import Formulation
from fastsmo._training.planes import Plane
from fastsmo._training.primal import PrimalSolver
from fastsmo._training.problems import Problems


class LinearKernelSolver:
    """An answer's figures["plane"] gives the place of its w in `planes`, counting from 1."""

    def __init__(self, data: FeatureData) -> None:
        self.data = data
        self.primal = PrimalSolver(data)
        self.planes: list[Matrix] = []

    @staticmethod
    def for_data(data: Data, formulation: Formulation) -> "LinearKernelSolver | None":
        serves = data.kernel.is_linear and formulation.zero_sum
        return LinearKernelSolver(data) if serves and isinstance(data, FeatureData) else None

    def solve_batch(
        self, gram: Gram, problems: Problems, settings: Settings, team: Team
    ) -> tuple[Floats, Figures, Figures]:
        if not self.primal.is_needed(problems, settings.tol):
            beta, figures, work = solve_batch(gram, problems, settings, team)
            self.mend(problems, beta, figures, settings)
            return beta, figures, work
        beta = np.empty((problems.n_steps, len(problems.target)))
        figures = np.empty((problems.n_steps, len(problems.totals)), FIGURES)
        for step, k, plane in self.primal.solve_all(problems, settings):
            self._keep(plane, beta[step, problems.variables_of(k)], figures[step, k : k + 1])
        return beta, figures, np.zeros(1, WORK)

    def mend(self, problems: Problems, beta: Floats, figures: Figures, settings: Settings) -> None:
        """Replace the answers that stalled, if large columns are to blame."""
        stalled = figures["status"] == STALLED
        if not (stalled.any() and self.primal.has_large_columns):
            return
        gram = LinearGram(self.data.rows, self.data.kernel)
        for step, k in zip(*stalled.nonzero(), strict=True):
            single = problems.single(k, step)
            own_beta = beta[step, problems.variables_of(k)]
            own_figures = figures[step, k : k + 1]
            w = linear_weights(gram, single.rows, single.net(own_beta), 0, settings.team())[0]
            plane = self.primal.finish(single, Plane(w, own_beta, own_figures, 0.0), settings)
            # With no bounds, an unfinished answer's objective says nothing of its worth.
            if plane.is_optimal or single.Cs is None or single.Cs[0, 0] < np.inf:
                self._keep(plane, own_beta, own_figures)

    def _keep(self, plane: Plane, beta: Floats, figures: Figures) -> None:
        w: Matrix = plane.w[None]
        if sp.issparse(self.data.X):
            used = np.flatnonzero(plane.w)
            columns = used if self.data.columns is None else self.data.columns[used]
            w = sp.csr_array((plane.w[used], columns, [0, len(used)]), shape=(1, self.data.X.shape[1]))
        self.planes.append(w)
        beta[:] = plane.beta
        figures[:] = plane.figures
        figures["plane"] = len(self.planes)
