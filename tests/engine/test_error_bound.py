"""The error bounds that the certificate and predict rely on really are bounds, and are not idle ones."""

from functools import cache

import numpy as np
import pytest
import scipy.sparse as sp
from reference import from_sweep

from fastsmo._engine._expansion import Expansion
from fastsmo._engine._features import FeatureGram
from fastsmo._engine._gram import multiply
from fastsmo._engine._linear import LinearGram
from fastsmo._engine._outputs import pair_outputs
from fastsmo._engine._runtime import Team
from fastsmo._engine._shared import SharedGram
from fastsmo._engine._supplied import CallableGram, SparseGram
from fastsmo._engine._tables import KeptGram, MatrixGram
from fastsmo._kernels.kernels import KERNELS
from fastsmo._kernels.layout import arrange, arrange_like

oracle, arithmetic = map(from_sweep, ["sweep_oracle", "sweep_arithmetic"])

NAMED = [name for name, kind in KERNELS.items() if kind.has_features]
SHAPES = [(1, 1), (7, 1), (300, 1), (200, 0.1), (700, 0.02)]  # width and density
N_QUERIES, N_VECTORS = 6, 530  # more than one pack
QUERIES, VECTORS = np.arange(N_QUERIES), N_QUERIES + np.arange(N_VECTORS)
# Of the terms' total size. A bound past this would leave the certificate nothing to save, or to prove.
USEFUL = {"single": 0.1, "double": 1e-9, "extended": 1e-13}
# Positive weights make errors add up. Weights in class order make partial sums far larger than the result.
WEIGHTS = np.random.default_rng(1).uniform(0.5, 1, N_VECTORS) * [[1] * N_VECTORS, np.repeat([1, -1], N_VECTORS // 2)]


@cache
def case(name, width, density, reach):
    """Positive values, and queries close to a vector, so that kernel values are large."""
    random = np.random.default_rng(0)
    X = random.random((N_QUERIES + N_VECTORS, width)) * (random.random((N_QUERIES + N_VECTORS, width)) < density)
    X[QUERIES] = X[-1] * random.uniform(0.98, 1, (N_QUERIES, 1)) + X[QUERIES] * (QUERIES[:, None] % 2)
    kernel = KERNELS[name](reach / (X**2).sum(axis=1).mean(), 3, 0.5)
    values = oracle.kernel_values(X[QUERIES], X[VECTORS], name, kernel.gamma, 3, 0.5)
    return sp.csr_matrix(X) if density < 1 else X, kernel, values


def cases(name, width, density):
    return [case(name, width, density, reach) for reach in ([0.1, 3, 400] if KERNELS[name].parameters else [1])]


def assert_bounds_hold(gram, values, precisions=tuple(USEFUL)):
    for precision in precisions:
        for weights, count in zip([*WEIGHTS, WEIGHTS[0]], [N_VECTORS, N_VECTORS, 1], strict=True):
            if precision != "single" or gram.has_single:
                sums, bounds = multiply(gram, QUERIES, VECTORS[-count:], weights[-count:], Team(1), precision)
                assert (abs(sums - values[:, -count:] @ weights[-count:]).rounded <= bounds).all(), precision
                assert (bounds <= USEFUL[precision] * gram.largest**2 * count).all(), precision


@pytest.mark.parametrize("name", NAMED)
@pytest.mark.parametrize(("width", "density"), SHAPES)
def test_sums_from_features_and_from_kept_tables(name, width, density):
    for X, kernel, values in cases(name, width, density):
        rows = arrange(X, kernel, Team(1), centred=kernel.shift_invariant)
        gram = (LinearGram if kernel.is_linear else FeatureGram)(rows, kernel)
        assert_bounds_hold(gram, values)
        # A table of overlaps serves several gammas only if none is large.
        linked = kernel.link == "decay" and kernel.gamma * rows.largest_norm > 177
        for in_float64 in [True] + [False] * gram.has_single:
            table = KeptGram(gram, np.arange(X.shape[0])[::-1].copy(), in_float64, linked or not in_float64, Team(1))
            assert_bounds_hold(table, values, ["single", "double"])
        if not (linked or kernel.is_linear):  # each product is a worker's
            assert_bounds_hold(SharedGram(gram, np.arange(X.shape[0]), 1e5, 6), values, ["single", "double"])


@pytest.mark.parametrize("name", [name for name in NAMED if name != "linear"])
@pytest.mark.parametrize(("width", "density"), SHAPES)
def test_sums_that_use_symmetry(name, width, density):
    """The rows are the queries and most of the vectors. The queries are terms too, and one is both twice."""
    rows = np.concatenate([VECTORS[300:500], QUERIES, VECTORS[:300], QUERIES[:1]])
    ids = np.concatenate([QUERIES, QUERIES[:1], VECTORS])
    for X, kernel, values in cases(name, width, density):
        gram = FeatureGram(arrange(X, kernel, Team(1), centred=kernel.shift_invariant), kernel)
        for precision in ["single", "double"][not gram.has_single :]:
            for weights in WEIGHTS:
                padded = np.append(np.zeros(N_QUERIES + 1), weights)
                sums, bounds = found = multiply(gram, rows, ids, padded, Team(1), precision, least_shared=64)
                own = slice(200, 200 + N_QUERIES)
                assert (abs(sums[own] - values @ weights).rounded <= bounds[own]).all()
                one_way, its_bounds = multiply(gram, rows, ids, padded, Team(1), "double")
                assert (abs(sums - one_way) <= bounds + its_bounds).all()
                np.testing.assert_array_equal(found, multiply(gram, rows, ids, padded, Team(3), precision, 64))


@pytest.mark.parametrize("form", ["float64", "float32", "asymmetric", "function", "sparse"])
def test_sums_from_a_matrix_that_the_caller_gave(form):
    K = np.random.default_rng(0).random((N_QUERIES + N_VECTORS,) * 2)
    K = K if form == "asymmetric" else (K + K.T).astype(np.float32 if form == "float32" else float)
    if form == "function":
        gram = CallableGram(lambda ids: K[ids], len(K))
    else:
        gram = SparseGram(sp.csr_matrix(K)) if form == "sparse" else MatrixGram(K, Team(1))
    values = (arithmetic.Wide(K) + K.T)[QUERIES][:, VECTORS] * 0.5
    for weights in WEIGHTS:
        for precision in list(USEFUL)[not gram.has_single :]:
            sums, bounds = multiply(gram, QUERIES, VECTORS, weights, Team(1), precision)
            assert (abs(sums - values @ weights).rounded <= bounds).all()
            assert (bounds <= USEFUL[precision] * N_VECTORS).all()


@pytest.mark.parametrize("name", NAMED)
@pytest.mark.parametrize(("width", "density"), SHAPES)
def test_float32_predictions(name, width, density):
    team, outputs = Team(1), pair_outputs(WEIGHTS[:1], np.array([N_VECTORS]))
    for X, kernel, values in cases(name, width, density):
        vectors = arrange(X[VECTORS], kernel, team, centred=kernel.shift_invariant)
        single, rows = Expansion(vectors, kernel, outputs, False, team), arrange_like(X[QUERIES], kernel, vectors, team)
        assert (abs(single.sums(rows, team)[0] - values @ WEIGHTS[0]).rounded <= single.errors(rows)[0]).all()
