"""The named kernels that scikit-learn's SVMs lack, as functions that they can call."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn.metrics.pairwise import kernel_metrics, pairwise_kernels

from fastsmo._checks.inputs import as_matrix
from fastsmo._checks.threads import thread_count
from fastsmo._checks.typing import Floats
from fastsmo._engine._outputs import sparse_outputs
from fastsmo._engine._runtime import Team
from fastsmo._kernels.expanded import Expanded
from fastsmo._kernels.kernels import KERNELS, Kernel


def equivalent_function(kernel: Kernel) -> Any:
    """scikit-learn's own where it has one, so that the exported model does not need us.

    Not its chi2, which refuses CSR, and read-only arrays such as a data frame's.
    """
    if kernel.name in kernel_metrics() and kernel.takes_negatives:
        return partial(pairwise_kernels, metric=kernel.name, filter_params=True, gamma=kernel.gamma)
    return PairwiseKernel(kernel.name, kernel.gamma)


def name_of_function(function: Any, gamma: float) -> str | None:
    """The kernel with this gamma that equivalent_function would make it for, if there is one."""
    if isinstance(function, PairwiseKernel):
        return function.name if function.gamma == gamma else None
    if not (isinstance(function, partial) and function.func is pairwise_kernels and not function.args):
        return None
    options = {"filter_params": True, "gamma": gamma}
    lacking = (name for name, kind in KERNELS.items() if kind.libsvm_name is None)
    return next((name for name in lacking if function.keywords == options | {"metric": name}), None)


@dataclass(frozen=True)
class PairwiseKernel:
    """Exported models' pickles name this class, so it and its fields stay as they are."""

    name: str
    gamma: float

    def __call__(self, X: Any, Z: Any) -> Floats:
        X = as_matrix(X)
        Z = as_matrix(Z)
        kernel = KERNELS[self.name](self.gamma)
        kernel.check_values(X)
        each_alone = sparse_outputs(np.ones(Z.shape[0]), np.arange(Z.shape[0]), np.arange(Z.shape[0] + 1))
        return np.ascontiguousarray(Expanded(kernel, Z, each_alone).sums(X, Team(thread_count(None))).T)
