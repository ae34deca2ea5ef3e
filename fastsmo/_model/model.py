"""A trained kernel model as plain arrays."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, fields
from typing import Any, NamedTuple

import numpy as np

from fastsmo._checks.inputs import MOST_COLUMNS, MOST_ROWS, flag, integer, number
from fastsmo._checks.lazy import cached_property
from fastsmo._checks.state import State, describe_matrix, floats, indices, restore_matrix
from fastsmo._checks.typing import Floats, Indices, Matrix
from fastsmo._engine._outputs import pair_outputs
from fastsmo._engine._votes import vote
from fastsmo._kernels.kernels import KERNELS, Function, Kernel
from fastsmo._model.pairs import class_pairs, pair_of_coefficient
from fastsmo._model.planes import CHUNK_VALUES
from fastsmo._model.predictors import Hardware, LinearPredictor, Predictor, make_predictor
from fastsmo._model.probabilities import coupled_probabilities, probabilities


class Pool:
    """Support vectors that several models share. A pickle holds them once, since it meets one `state` each time."""

    def __init__(self, vectors: Matrix, state: State | None = None) -> None:
        self.vectors = vectors
        self.state = state or {"count": vectors.shape[0], "vectors": describe_matrix(vectors)}


@dataclass(frozen=True, eq=False)
class Share:
    """One model's rows of a pool."""

    pool: Pool
    places: Indices


class Compression(NamedTuple):
    """What `compress` did, and what it measured."""

    n_original: int  # vectors
    n_vectors: int
    agreement: float
    n_judged: int  # the rows that it was measured on


@dataclass(frozen=True, eq=False)
class Model:
    """A model in LIBSVM's layout. It has one output for each pair of classes, or else just one.

    Output (a, b) is positive for class a. pairs.py explains the order of outputs and coefficients.
    """

    kernel: Kernel
    support: Indices  # the support vectors' rows in the training set, class by class
    source: Any  # those rows, or a Share; empty, if precomputed; or, for a kernel function, every training sample
    counts: Indices  # support vectors in each class; a single count if there are no classes
    coef: Floats  # [max(classes − 1, 1), support vector]
    intercept: Floats  # by output
    n_features: int  # the columns that X must have; for a precomputed kernel, the training rows
    _: KW_ONLY
    # [output, feature]: a linear kernel's w, where large columns keep float64 from deriving it from `coef`.
    held_w: Matrix | None = None
    # scikit-learn couples even two classes' probabilities by iteration, which moves them a little.
    couples_two: bool = False
    compression: Compression | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {one.name: getattr(self, one.name) for one in fields(self)}

    @property
    def vectors(self) -> Any:
        return self.source.pool.vectors[self.source.places] if isinstance(self.source, Share) else self.source

    @cached_property
    def predictor(self) -> Predictor:
        if self.held_w is not None:
            return self.with_w_as_vectors().predictor
        outputs = pair_outputs(self.coef, self.counts.cumsum())
        return make_predictor(self.kernel, self.vectors, self.support, outputs, self.intercept, self.n_features)

    def decision(self, X: Any, hardware: Hardware, finish: Callable[[Floats], Floats] = np.transpose) -> Floats:
        """[row, output] in float64, or whatever `finish` makes of [output, row]."""
        return self.predictor.decision(X, hardware, finish)

    def winners(self, X: Any, hardware: Hardware) -> Indices:
        """The class that each row's float64 decision values vote for: with one output, 0 if it is positive."""
        return self.predictor.winners(X, max(len(self.counts), 2), hardware)

    def probabilities(self, outputs: Floats, sigmoids: Floats) -> Floats:
        """[row, class], from [output, row] and each pair's A and B."""
        if self.couples_two:
            return coupled_probabilities(outputs, sigmoids, np.arange(len(self.counts)))
        return probabilities(outputs, sigmoids, len(self.counts))

    def vote(self, outputs: Floats) -> Indices:
        """`winners`, from [output, row]."""
        return vote(outputs, max(len(self.counts), 2))

    @property
    def w(self) -> Matrix:
        """A linear model's [output, feature] weights: sparse if the support vectors are."""
        assert isinstance(self.predictor, LinearPredictor)
        return self.predictor.w

    def with_w_as_vectors(self) -> "Model":
        """An equal linear model whose support vectors are its outputs' w, each with a coefficient of 1."""
        w = self.w if self.held_w is None else self.held_w
        outputs = np.arange(len(self.intercept))
        first, second = class_pairs(max(len(self.counts), 2))
        coef = np.zeros((len(self.coef), len(outputs)))
        coef[second - 1, outputs] = 1
        counts = np.bincount(first, minlength=len(self.counts))
        return Model(self.kernel, outputs, w, counts, coef, self.intercept, self.n_features)

    def self_products(self, hardware: Hardware) -> Floats:
        """β'Kβ for each output. The kernel must be a named one."""
        products = np.zeros(len(self.intercept))
        vectors = self.predictor.vectors if self.held_w is None else self.vectors
        own_class = np.arange(len(self.counts)).repeat(self.counts)
        step = CHUNK_VALUES // len(products) + 1
        for first in range(0, len(self.support), step):
            rows = slice(first, first + step)
            outputs = pair_of_coefficient(len(self.counts))[own_class[rows]]
            sums = np.take_along_axis(self.decision(vectors[rows], hardware), outputs, axis=1) - self.intercept[outputs]
            products += np.bincount(outputs.ravel(), (sums * self.coef[:, rows].T).ravel(), len(products))
        return products

    def describe(self, *, sharing: bool = False) -> State:
        kernel = self.kernel
        shared = sharing and isinstance(self.source, Share)
        return {
            "kernel": kernel.argument,
            "gamma": float(kernel.gamma),
            "degree": kernel.degree,
            "coef0": kernel.coef0,
            "n_features": int(self.n_features),
            "support": self.support,
            "counts": self.counts,
            "vectors": None
            if shared
            else self.vectors
            if isinstance(kernel, Function)
            else describe_matrix(self.vectors),
            "coef": self.coef,
            "intercept": self.intercept,
            "libsvm_order": None,
            "couples_two": self.couples_two,
            "compression": None if self.compression is None else self.compression._asdict(),
            **({} if self.held_w is None else {"w": describe_matrix(self.held_w)}),
            **({"pool": self.source.pool.state, "places": self.source.places} if shared else {}),
            **({"takes_parts": kernel.takes_parts} if isinstance(kernel, Function) else {}),
        }

    @staticmethod
    def restore(state: State, n_classes: int, n_rows: int, *, bare: bool = False) -> "Model":
        """`n_classes` is 1 for a model without classes. With `bare`, sparse rows come back without SciPy."""
        kernel = _restore_kernel(state)
        n_features = integer("n_features", state["n_features"], 1, MOST_COLUMNS)
        if not kernel.has_features and n_features != n_rows:
            raise ValueError("a precomputed kernel must have one feature for each training row.")
        support = indices(state, "support", None, integer("the number of training rows", n_rows, 0, MOST_ROWS))
        counts = indices(state, "counts", n_classes, len(support) + 1)
        if counts.sum() != len(support):
            raise ValueError(f"counts adds up to {counts.sum()}, but there are {len(support)} support vectors.")
        coef = floats(state, "coef", (max(n_classes - 1, 1), len(support)))
        intercept = floats(state, "intercept", (max(n_classes * (n_classes - 1) // 2, 1),))
        source: Any
        if isinstance(kernel, Function):
            source = state["vectors"]
        elif not kernel.has_features:
            source = floats(state, "vectors", (0, 0))
        elif (pool := state.get("pool")) is not None:
            vectors = restore_matrix(pool, "vectors", integer("the pool's count", pool["count"], 0), n_features)
            source = Share(Pool(vectors, pool), indices(state, "places", len(support), vectors.shape[0]))
        else:
            source = restore_matrix(state, "vectors", len(support), n_features, bare=bare)
        w = None
        if state.get("w") is not None:
            if not kernel.is_linear:
                raise ValueError("only a model with the linear kernel can hold w.")
            w = restore_matrix(state, "w", len(intercept), n_features, bare=bare)
        return Model(
            kernel,
            support,
            source,
            counts,
            coef,
            intercept,
            n_features,
            held_w=w,
            couples_two=flag("couples_two", state.get("couples_two", False)) and n_classes == 2,
            compression=_restore_compression(state.get("compression")),
        )


def _restore_compression(state: State | None) -> Compression | None:
    if state is None:
        return None
    counts = {name: integer(name, state[name], 0) for name in ("n_original", "n_vectors", "n_judged")}
    return Compression(agreement=number("agreement", state["agreement"], high=1, inclusive="high"), **counts)


def _restore_kernel(state: State) -> Kernel:
    gamma = number("gamma", state["gamma"], 0, inclusive="low")
    coef0 = number("coef0", state["coef0"])
    degree = integer("degree", state["degree"], 0, 2**31 - 1)
    kernel = state["kernel"]
    if callable(kernel):
        return Function(gamma, degree, coef0, kernel, bool(state.get("takes_parts")))
    if not (isinstance(kernel, str) and kernel in KERNELS):
        raise ValueError(f"the kernel must be one of {', '.join(KERNELS)}.")
    return KERNELS[kernel](gamma, degree, coef0)
