"""Each kernel model as a quadratic program, at C = 1. The engine scales it to any other C."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from fastsmo._checks.typing import Floats
from fastsmo._kernels.data import Data
from fastsmo._training.problems import Problems
from fastsmo._training.samples import Batch, Samples
from fastsmo._training.tolerances import one_class_tol, regression_tol


@dataclass(frozen=True)
class Formulation(ABC):
    svm_type: ClassVar[str]  # LIBSVM's name for it
    has_classes: ClassVar[bool] = False
    has_cost: ClassVar[bool] = True  # whether it has a C
    zero_sum: ClassVar[bool] = True  # whether β sums to zero

    def check(self, samples: Samples) -> None:  # noqa: B027
        """Raise, before any kernel work, if a problem would have no answer."""

    def tols(self, tol: float, data: Data, samples: Samples) -> Floats:
        """By fit: the violation to aim at, in the units of its outputs."""
        return np.array([tol] * len(samples))

    @abstractmethod
    def problems(self, batch: Batch) -> Problems: ...


def _totals(batch: Batch, share: float) -> Floats:
    """[problem, 1]: this share of each problem's weight."""
    return share * np.add.reduceat(batch.weights, batch.starts[:-1])[:, None]


@dataclass(frozen=True)
class CSvc(Formulation):
    """β = αy lies between 0 and y·C."""

    svm_type = "c_svc"
    has_classes = True

    def check(self, samples: Samples) -> None:
        if samples.n_classes < 2 or not (samples.has_every_class or np.sign(samples.counts).sum(axis=1).min() > 1):
            raise ValueError(
                "Invalid input - all samples with positive weights belong to the same class. "
                "Only one class has any weight, and a fit needs two classes."
            )

    def problems(self, batch: Batch) -> Problems:
        reach = batch.targets * batch.weights
        totals = np.zeros((len(batch.starts) - 1, 1))
        return Problems(batch.starts, batch.rows, batch.targets, np.minimum(reach, 0), np.maximum(reach, 0), totals)


@dataclass(frozen=True)
class NuSvc(CSvc):
    """Each class's α sums to ν/2 of the total weight. The answer has yet to be divided by its margin."""

    nu: float
    svm_type = "nu_svc"
    has_cost = False

    def check(self, samples: Samples) -> None:
        super().check(samples)
        weights = samples.class_weights()
        lightest = np.where(weights > 0, weights, np.inf).min(axis=1)
        largest = (2 * lightest / (lightest + weights.max(axis=1))).min()
        if self.nu > largest * (1 + 1e-14):
            shown = float(f"{largest:.6g}")
            shown = shown if shown <= largest else float(f"{largest * (1 - 5e-6):.6g}")
            raise ValueError(f"specified nu is infeasible: with these classes, the largest feasible nu is {shown}.")

    def problems(self, batch: Batch) -> Problems:
        return replace(
            super().problems(batch),
            target=np.zeros(len(batch.rows)),
            totals=_totals(batch, self.nu / 2) * [1, -1],
            group=(batch.targets < 0).view(np.uint8),
            rounded_later=True,
        )


def _regression_tols(tol: float, samples: Samples, epsilon: float) -> Floats:
    assert samples.targets is not None
    fits = map(samples.members_of, range(len(samples)))
    return np.array([regression_tol(tol, samples.targets[own], samples.weights[own], epsilon) for own in fits])


@dataclass(frozen=True)
class EpsilonSvr(Formulation):
    """A point is a support vector once it is further than ε from the fit."""

    epsilon: float
    svm_type = "epsilon_svr"

    def tols(self, tol: float, data: Data, samples: Samples) -> Floats:
        return _regression_tols(tol, samples, self.epsilon)

    def problems(self, batch: Batch) -> Problems:
        y = batch.targets
        weights = batch.weights
        zeros = np.zeros(len(batch.rows))
        shell = Problems(batch.starts, batch.rows, y, zeros, zeros, np.zeros((len(batch.starts) - 1, 1)))
        target = shell.sided(y - self.epsilon, y + self.epsilon)
        return replace(shell, target=target, lower=shell.sided(zeros, -weights), upper=shell.sided(weights, zeros))


@dataclass(frozen=True)
class NuSvr(Formulation):
    """The sums of α and of α* are each ν/2 of the total cost, and ε is whatever that takes."""

    nu: float
    svm_type = "nu_svr"

    def tols(self, tol: float, data: Data, samples: Samples) -> Floats:
        return _regression_tols(tol, samples, 0.0)

    def problems(self, batch: Batch) -> Problems:
        closed = EpsilonSvr(0).problems(batch)
        zeros = np.zeros(len(batch.rows), np.uint8)
        return replace(closed, totals=_totals(batch, self.nu / 2) * [1, -1], group=closed.sided(zeros, zeros + 1))  # type: ignore[arg-type]


def closed_tube(problem: Problems) -> Problems:
    """A ν-SVR's problem when its ε is 0. An α and α* that cancel then meet its totals, whatever the net β is."""
    return replace(problem, totals=np.zeros((len(problem.totals), 1)), group=None)


@dataclass(frozen=True)
class OneClass(Formulation):
    """α sums to ν of the total weight."""

    nu: float
    svm_type = "one_class"
    has_cost = False
    zero_sum = False

    def tols(self, tol: float, data: Data, samples: Samples) -> Floats:
        tols = np.empty(len(samples))
        for fit in range(len(samples)):
            own = samples.members_of(fit)
            mass = self.nu * samples.weights[own].sum()
            tols[fit] = one_class_tol(tol, data, samples.gamma_of(fit), samples.rows[own], mass)
        return tols

    def problems(self, batch: Batch) -> Problems:
        zeros = np.zeros(len(batch.rows))
        return Problems(
            batch.starts, batch.rows, zeros, zeros, batch.weights, _totals(batch, self.nu), intercept_above=True
        )
