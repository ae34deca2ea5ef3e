"""A few vectors whose weighted kernel values follow a model's outputs, by weighted least squares.

The vectors are some of the rows that are fitted. As in LIBSVM's layout, each belongs to its row's class and serves
only that class's pairs, and a pair is fitted on its own two classes' rows. The intercepts stay the model's, so far from
every vector the outputs do too.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.linalg import blas, cho_solve, cholesky, lapack, solve_triangular

from fastsmo._checks.typing import Floats, Indices, Matrix
from fastsmo._engine._outputs import sparse_outputs
from fastsmo._engine._runtime import Team
from fastsmo._kernels.expanded import Expanded
from fastsmo._kernels.kernels import Kernel
from fastsmo._model.model import Model
from fastsmo._model.pairs import classes_of_pair, pair_of_coefficient
from fastsmo._model.predictors import Hardware

# Of each diagonal entry. It keeps the weights small enough to be summed in float32, as other libraries may.
RIDGE = 1e-9
LEAST_PIVOT = 0.5  # the inverse of a matrix with a unit diagonal has none under 1, but for rounding
BLOCK_VALUES = 1 << 20
LEAST_BLOCK_ROWS = 768
MOST_BLOCK_ROWS = 2048

# Calls a function on each item, perhaps on several threads, and gives the results in order.
Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]


def kernel_values(kernel: Kernel, vectors: Matrix) -> Expanded:
    """Its sums are the kernel's values, by [vector, row]."""
    count = vectors.shape[0]
    return Expanded(kernel, vectors, sparse_outputs(np.ones(count), np.arange(count), np.arange(count + 1)))


class _Pair:
    """One output's normal equations, scaled to a unit diagonal, on its classes' vectors in order of arrival."""

    def __init__(self) -> None:
        self.members = np.empty(0, np.intp)
        self.factor = np.empty((0, 0), order="F")  # Cholesky's, upper triangular
        self.scales = np.empty(0)
        self.moments = np.empty(0)
        self.weights = np.empty(0)  # the solution, unscaled

    def extend(self, members: Indices, gram: Floats, moments: Floats) -> None:
        """`gram` has the new vectors' products with all, and is overwritten. `moments` has those with the targets."""
        n_old = len(self.members)
        if len(members) == n_old:
            return
        sizes = np.sqrt(gram[:, n_old:].diagonal())
        if not (np.isfinite(sizes).all() and np.isfinite(moments).all()):
            raise ValueError("X holds values so large that the kernel overflows: scale it as the training data was.")
        scales = np.divide(1, sizes, out=np.zeros_like(sizes), where=sizes > 0)
        self.members = members
        self.scales = np.append(self.scales, scales)
        self.moments = np.append(self.moments, scales * moments)
        gram *= scales[:, None]
        gram *= self.scales
        np.fill_diagonal(gram[:, n_old:], 1 + RIDGE)
        factor = np.zeros((len(members), len(members)), order="F")
        corner = gram[:, n_old:].T
        if n_old:
            border = solve_triangular(self.factor, gram[:, :n_old].T, trans="T", check_finite=False)
            corner = blas.dsyrk(-1.0, border, 1.0, corner, trans=True)
            factor[:n_old, :n_old] = self.factor
            factor[:n_old, n_old:] = border
        factor[n_old:, n_old:] = cholesky(corner, overwrite_a=True, check_finite=False)
        self.factor = factor
        self.weights = self.scales * cho_solve((factor, False), self.moments, check_finite=False)


class _Elimination:
    """A pair's solution as vectors are taken from it, and what each next one would cost (Hassibi and Stork 1993)."""

    def __init__(self, pair: _Pair) -> None:
        self.members = pair.members
        self.scales = pair.scales
        self.solution = np.divide(pair.weights, pair.scales, out=np.zeros(len(pair.scales)), where=pair.scales > 0)
        self.inverse = lapack.dpotri(pair.factor)[0].T if len(pair.members) else pair.factor  # its lower triangle
        self.diagonal = self.inverse.diagonal().copy()
        self._hold_updates()

    @property
    def weights(self) -> Floats:
        return self.scales * self.solution

    def costs(self) -> Floats:
        """What each vector's loss would add to the squared error."""
        return self.solution**2 / np.maximum(self.diagonal, LEAST_PIVOT)

    def remove(self, vector: int) -> None:
        if len(self.removed) == len(self.updates):
            self._apply_updates()
        k = int(self.members.searchsorted(vector))
        held = self.updates[: len(self.removed)]
        column = np.concatenate([self.inverse[k, :k], self.inverse[k:, k]]) - held[:, k] @ held
        pivot = np.sqrt(max(column[k], LEAST_PIVOT))
        column /= pivot
        self.solution -= self.solution[k] / pivot * column
        self.diagonal -= column**2
        self.updates[len(self.removed)] = column
        self.removed.append(k)

    def _hold_updates(self) -> None:
        """The inverse takes many updates in one product, which is far quicker than one at a time."""
        self.updates = np.empty((len(self.members) // 4 + 1, len(self.members)))
        self.removed: list[int] = []

    def _apply_updates(self) -> None:
        kept = np.delete(np.arange(len(self.members)), self.removed)
        inverse = self.inverse.take(kept, axis=0).take(kept, axis=1)
        held = self.updates.take(kept, axis=1)
        self.inverse = blas.dsyrk(-1.0, held.T, 1.0, inverse.T, overwrite_c=True).T
        self.members = self.members[kept]
        self.scales = self.scales[kept]
        self.solution = self.solution[kept]
        self.diagonal = self.diagonal[kept]
        self._hold_updates()


class ReducedSet:
    """It starts with no vectors. `labels` are the rows' classes, and must not fall."""

    def __init__(
        self, original: Model, rows: Matrix, labels: Indices, targets: Floats, importance: Floats, spread: Mapper
    ) -> None:
        """By [row, other class], `targets` has the outputs of the row's own pairs, and `importance` their weights."""
        self.original = original
        self.rows = rows
        self.labels = labels
        self.spread = spread
        self.own_pairs = pair_of_coefficient(len(original.counts))
        self.roots = np.sqrt(importance)
        self.targets = targets - original.intercept[self.own_pairs[labels]]
        self.chosen = np.empty(0, np.intp)
        self.pairs = [_Pair() for _ in original.intercept]
        self.classes_of_pair = classes_of_pair(len(original.counts))

    def __len__(self) -> int:
        return len(self.chosen)

    def _blocks(self) -> Iterator[slice]:
        """Runs of rows of one class."""
        most = min(max(BLOCK_VALUES // max(len(self), 1), LEAST_BLOCK_ROWS), MOST_BLOCK_ROWS)
        for start, end in pairwise([0, *np.bincount(self.labels).cumsum()]):
            edges = np.linspace(start, end, math.ceil((end - start) / most) + 1).astype(int)
            yield from (slice(first, last) for first, last in pairwise(edges))

    def errors(self) -> Floats:
        """Each row's weighted squared error."""
        model = self.model()

        def of_block(block: slice) -> Floats:
            own = self.own_pairs[self.labels[block.start]]
            sums = model.decision(self.rows[block], Hardware(Team(1)))[:, own] - model.intercept[own]
            return np.square(self.roots[block] * (sums - self.targets[block])).sum(axis=1)

        return np.concatenate(list(self.spread(of_block, self._blocks())))

    def add(self, new: Indices) -> None:
        """Make these rows vectors too."""
        self.chosen = np.append(self.chosen, new)
        owners = self.labels[self.chosen]
        kernel = kernel_values(self.original.kernel, self.rows[self.chosen])
        members = [np.flatnonzero((owners == first) | (owners == second)) for first, second in self.classes_of_pair]
        grams = [
            np.zeros((len(own) - len(pair.members), len(own))) for pair, own in zip(self.pairs, members, strict=True)
        ]
        moments = [np.zeros(len(gram)) for gram in grams]

        def terms_of(block: slice) -> list[tuple[int, Floats, Floats, Floats]]:
            values = kernel.sums(self.rows[block], Team(1))
            terms = []
            for other, output in enumerate(self.own_pairs[self.labels[block.start]]):
                if len(grams[output]):
                    design = values if len(grams) == 1 else values[members[output]]
                    roots = self.roots[block, other]
                    design *= roots
                    old, new = np.split(design, [len(self.pairs[output].members)])
                    terms.append((output, new @ old.T, new @ new.T, new @ (roots * self.targets[block, other])))
            return terms

        for terms in self.spread(terms_of, self._blocks()):
            for output, with_old, with_new, with_targets in terms:
                grams[output][:, : with_old.shape[1]] += with_old
                grams[output][:, with_old.shape[1] :] += with_new
                moments[output] += with_targets
        for pair, *terms in zip(self.pairs, members, grams, moments, strict=True):
            pair.extend(*terms)

    def pruned(self, step: float, least: int = 1) -> Iterator[Model]:
        """Models with a share `step` fewer vectors each time. Those go whose loss the others best make up for."""
        pairs = list(self.spread(_Elimination, self.pairs))
        costs = np.zeros(len(self))
        size = len(self)
        for pair in pairs:
            costs[pair.members] += pair.costs()
        while size > least:
            for _ in range(min(math.ceil(step * size), size - least)):
                vector = int(costs.argmin())
                costs[vector] = np.inf
                size -= 1
                for output in self.own_pairs[self.labels[self.chosen[vector]]]:
                    pair = pairs[output]
                    costs[pair.members] -= pair.costs()
                    pair.remove(vector)
                    costs[pair.members] += pair.costs()
            yield self._model_of(pairs, np.flatnonzero(costs < np.inf))

    def model(self) -> Model:
        return self._model_of(self.pairs, np.arange(len(self)))

    def _model_of(self, pairs: Sequence[_Pair | _Elimination], kept: Indices) -> Model:
        owners = self.labels[self.chosen]
        original = self.original
        coef = np.zeros((len(original.coef), len(self)))
        for pair, (first, second) in zip(pairs, self.classes_of_pair, strict=True):
            coef[np.where(owners[pair.members] == first, max(second - 1, 0), first), pair.members] = pair.weights
        kept = kept[owners[kept].argsort(kind="stable")]
        vectors = self.rows[self.chosen[kept]]
        counts = np.bincount(owners[kept], minlength=len(original.counts))
        coef = coef.take(kept, axis=1)
        return Model(
            original.kernel, np.arange(len(kept)), vectors, counts, coef, original.intercept, original.n_features
        )
