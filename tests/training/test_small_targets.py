"""A regression aims at tol × min(1, the targets' spread), and its report says so."""

import numpy as np
import pytest
import sklearn.svm
from numpy.testing import assert_allclose
from reference import violation

import fastsmo
from fastsmo import SVR, NuSVR
from fastsmo._training.tolerances import regression_tol

random = np.random.default_rng(0)
X = random.normal(size=(200, 4))
NOISE = random.normal(size=200)
Y = X[:, 0] + np.sin(2 * X[:, 1]) + 0.1 * NOISE
TINY = 2.0**-20
FIRST = np.arange(200) < 20


def in_units(cls, unit):
    return cls(C=unit, **({"epsilon": 0.1 * unit} if cls is SVR else {}))


@pytest.mark.parametrize(
    ("targets", "weights", "epsilon", "factor"),
    [
        pytest.param(NOISE, None, 0, 1, id="standardised"),
        pytest.param(1e6 * NOISE, None, 0, 1, id="large"),
        pytest.param(TINY * NOISE, None, 0, TINY, id="tiny"),
        pytest.param(TINY * NOISE + 100, None, 0, TINY, id="offset"),
        pytest.param(np.where(FIRST, -999, TINY * NOISE), None, 0, TINY, id="outliers"),
        pytest.param(np.where(FIRST, TINY, 0), None, 0, TINY, id="mostly zero"),
        pytest.param(np.where(FIRST, 1, 1e-17 * NOISE), None, 0, 1, id="mostly zero but for rounding"),
        pytest.param(np.where(FIRST, TINY, 1) * NOISE, 1.0 * FIRST, 0, TINY, id="zero weights"),
        pytest.param(np.where(FIRST, TINY, 1) * NOISE, 1e3 * FIRST + 1, 0, TINY, id="heavy weights"),
        pytest.param(TINY * NOISE, None, 0.125, 0.125, id="a wider tube"),
        pytest.param(np.full(200, TINY), None, 0, TINY, id="constant"),
        pytest.param(np.zeros(200), None, 0, 1, id="zero"),
    ],
)
def test_the_rule(targets, weights, epsilon, factor):
    assert regression_tol(1e-3, targets, weights, epsilon) == 1e-3 * factor


def test_weights_count_as_repeats():
    for seed in range(50):
        own = np.random.default_rng(seed)
        targets, counts = 1e-4 * own.lognormal(0, 3, 9), own.integers(1, 4, 9)
        assert regression_tol(1e-3, targets, 1.0 * counts) == regression_tol(1e-3, targets.repeat(counts))


@pytest.mark.parametrize("cls", [SVR, NuSVR])
@pytest.mark.parametrize(("unit", "offset"), [(1e-5, 0), (1e-7, 0), (1e-30, 0), (1e-6, 300)])
def test_tiny_targets_give_the_model_of_ordinary_ones(cls, unit, offset):
    model = in_units(cls, unit).fit(X, unit * Y + offset)
    assert_allclose((model.predict(X) - offset) / unit, cls().fit(X, Y).predict(X), atol=1e-2)
    assert model.kkt_.ok and model.kkt_.violation <= model.kkt_.tol < 3e-3 * unit
    audited = fastsmo.audit(model, X, unit * Y + offset)
    assert audited.ok and audited.tol == model.kkt_.tol


def test_the_report_is_in_the_targets_units():
    model = in_units(SVR, 1e-6).fit(X, 1e-6 * Y)
    assert model.kkt_.violation == pytest.approx(violation(model, X, 1e-6 * Y), rel=1e-4, abs=0)


@pytest.mark.parametrize("model", [SVR(epsilon=0), NuSVR()], ids=str)
def test_tiny_targets_with_an_ordinary_cost(model):
    assert model.fit(X, 1e-6 * Y).score(X, 1e-6 * Y) > 0.999
    assert model.kkt_.ok


@pytest.mark.parametrize("cls", [SVR, NuSVR])
def test_a_spread_within_a_few_roundings_of_the_offset_is_still_certified(cls):
    assert in_units(cls, 1e-6).fit(X, 1e9 + 1e-4 * Y).kkt_.ok


def test_audit_refuses_an_answer_that_only_an_absolute_tol_would_pass():
    theirs = sklearn.svm.SVR(C=1e-6, epsilon=1e-7).fit(X, 1e-6 * Y)
    assert theirs.score(X, 1e-6 * Y) < 0.1
    assert not fastsmo.audit(theirs, X, 1e-6 * Y).ok


def test_outputs_of_different_sizes_each_get_their_own_tol():
    targets = np.c_[Y, 1e-6 * Y, 1e-3 * NOISE, 1e-6 * NOISE]
    together = fastsmo.MultiOutputRegressor(SVR(epsilon=0)).fit(X, targets)
    for model, y in zip(together.estimators_, targets.T, strict=True):
        alone = SVR(epsilon=0).fit(X, y)
        assert model.kkt_.ok and model.kkt_.tol == alone.kkt_.tol
        assert_allclose(model.predict(X), alone.predict(X), atol=1e-2 * y.std())
